#include "replay/schedule/source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "recorder/archive/archive.h"
#include "recorder/archive/file.h"
#include "recorder/archive/recording_file.h"
#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"
#include "report/wording/terminal.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMaxScheduleMebibytes = 64;

std::string read_text(const std::filesystem::path& path) {
  const recorder::File file(path, O_RDONLY);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (const ssize_t size = read(file.descriptor(), buffer.data(), buffer.size())) {
    if (size < 0) recorder::throw_file_error("read", path, errno);
    text.append(buffer.data(), static_cast<std::size_t>(size));
    if (text.size() > kMaxScheduleMebibytes << 20) {
      throw recorder::Error(fmt::format("{} is not a schedule: it is larger than {} MiB",
                                        report::printable(path.native()), kMaxScheduleMebibytes));
    }
  }
  return text;
}

}  // namespace

recorder::Recording read_schedule_file(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  recorder::Recording recording = parse_schedule(text, path.native()).recording;
  recording.created = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  recording.run.trace.notes.push_back({.kind = NoteKind::schedule, .text = text});
  return recording;
}

Source source_of(recorder::Recording recording) {
  Source source{.recording = std::move(recording)};
  const recorder::Note* note = source.recording.run.trace.note(NoteKind::schedule);
  if (source.recording.launch.command.empty() && note != nullptr) {
    PinnedSchedule schedule = parse_schedule(note->text, source.recording.id);
    source.pinned = std::move(schedule.directives);
    source.statics = std::move(schedule.statics);
  }
  return source;
}

Source load_source(const std::string& argument, const std::filesystem::path& archive) {
  std::error_code error;
  const bool could_be_id = argument.find_first_of("./") == std::string::npos;
  if (could_be_id && !std::filesystem::is_regular_file(argument, error)) {
    return source_of(recorder::Archive(archive, recorder::Archive::Mode::read).load(argument));
  }
  return source_of(recorder::is_recording_file(argument) ? recorder::read_recording_file(argument)
                                                         : read_schedule_file(argument));
}

}  // namespace reweave::replay

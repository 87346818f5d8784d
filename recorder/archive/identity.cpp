#include "recorder/archive/identity.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "recorder/archive/frame.h"

namespace reweave::recorder {
namespace {

constexpr std::size_t kDigits = 16;

class Hasher {
 public:
  template <class... Numbers>
  void numbers(Numbers... values) {
    ((hash_ = fold(hash_, static_cast<std::uint64_t>(values))), ...);
  }
  void text(std::string_view bytes) { numbers(bytes.size(), hash_bytes(bytes)); }
  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  std::uint64_t hash_ = 1;
};

/// Each run's TMPDIR ends in six random letters.
std::string without_folder_names(std::string text) {
  constexpr std::string_view kStem = "/reweave-";
  for (std::size_t at = 0; (at = text.find(kStem, at)) != std::string::npos;) {
    at += kStem.size();
    std::ranges::fill(std::span(text).subspan(at, std::min<std::size_t>(6, text.size() - at)), 'X');
  }
  return text;
}

/// The same steps can fail for another reason in another folder, or over other files.
void add_surroundings(Hasher& hash, const Recording& recording) {
  const Launch& launch = recording.launch;
  hash.text(launch.directory);
  hash.text(launch.wrapped);
  hash.numbers(launch.start, recording.input.is_pipe, recording.input.unread,
               recording.run.settings.has_peers);
  if (const Settings& settings = recording.run.settings;
      settings.setup != Setup{} || settings.run_seed != 0) {
    const auto& [seed, layout_seed, clock_offset, cpus] = settings.setup;
    hash.numbers(seed, layout_seed, clock_offset.count(), cpus, settings.run_seed);
  }
  hash.text(recording.cause);
  hash.text(without_folder_names(recording.run.output));
}

}  // namespace

RecordingId identify(const Recording& recording) {
  Hasher hash;
  hash.numbers(recording.launch.command.size());
  for (const std::string& word : recording.launch.command) hash.text(word);
  hash.text(recording.launch.test);
  hash.text(recording.build_id);
  hash.text(recording.input.bytes);
  hash.numbers(recording.input.ended);

  const Run& run = recording.run;
  const Settings& settings = run.settings;
  hash.numbers(settings.clock, settings.races, settings.cpus, settings.patience,
               settings.hang_timeout.count(), settings.compute_limit.count(), settings.max_steps,
               settings.data_seed);
  hash.numbers(run.learned.size());
  for (const std::uint64_t fact : run.learned) hash.numbers(fact);
  for (const Note& note : run.trace.notes) {
    // An imported schedule has no events, and is told from others by the note that holds its text.
    if (note.kind == NoteKind::test_input || run.trace.events.empty()) hash.text(note.text);
  }

  hash.numbers(run.outcome.ending, run.outcome.code, run.outcome.trace_hash);
  // Finding a failure again adds nothing, but `--record all` promises a recording for each run.
  if (run.outcome.ending == Ending::completed)
    hash.numbers(recording.origin.seed, recording.origin.run_number);
  if (settings.version >= 2) add_surroundings(hash, recording);

  Event event;
  for (EventReader in = run.trace.read(); in.next(event);) {
    hash.numbers(raw(event.kind) | (event.flags << 4), event.task, event.detail, event.value);
  }
  return RecordingId{hash.value()};
}

std::string to_string(RecordingId id) { return fmt::format("{:016x}", raw(id)); }

IdRange ids_beginning(std::string_view digits) {
  std::uint64_t number = 0;
  if (digits.empty() || digits.size() > kDigits ||
      std::from_chars(digits.begin(), digits.end(), number, 16).ptr != digits.end()) {
    throw Error(
        fmt::format("'{}' is not a recording's ID, which has up to {} hexadecimal digits", digits, kDigits));
  }
  const std::size_t free_bits = 4 * (kDigits - digits.size());
  number <<= free_bits;
  return {RecordingId{number}, RecordingId{number | ((1ULL << free_bits) - 1)}};
}

}  // namespace reweave::recorder

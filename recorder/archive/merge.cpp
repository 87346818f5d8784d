#include "recorder/archive/merge.h"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "recorder/archive/file.h"
#include "recorder/archive/limits.h"
#include "recorder/archive/recording_file.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

// A batch shares one wait for the disk, and is held in memory until then.
constexpr std::size_t kBatchRecordings = 512;
constexpr std::uint64_t kBatchBytes = 32 * limit::kMebi;

std::uint64_t bulk_of(const Recording& recording) {
  const Trace& trace = recording.run.trace;
  return recording.input.bytes.size() + recording.run.output.size() + trace.events.size() +
         (trace.objects.size() * sizeof(ObjectInfo)) + (trace.symbols.size() * sizeof(SourceLocation));
}

auto complexity(const Summary& summary) {
  return std::tuple(!summary.origin.confirmed, summary.outcome.preemptions, summary.outcome.steps);
}

}  // namespace

void Merger::add_source(const fs::path& source) {
  try {
    if (std::error_code error; source != kStandardStream && fs::is_directory(source, error)) {
      add_archive(source);
    } else if (source.filename() == kDataFile && fs::is_regular_file(source, error)) {
      add_archive(fs::absolute(source).parent_path());
    } else {
      read_recordings(source, [&](Recording recording) { add(std::move(recording)); });
    }
  } catch (const Error& problem) {
    if (storing_) throw;
    add_problem(problem.what());
  }
}

void Merger::add_archive(const fs::path& source) {
  if (!Archive::exists(source)) throw Error(fmt::format("there is no archive in {}", source.string()));
  // An archive already has all of its own recordings, and LMDB cannot open one twice.
  if (std::error_code error; fs::equivalent(source, folder_, error)) return;
  const Archive other(source, Archive::Mode::read);
  for (const std::string& id : other.ids()) {
    Recording recording;
    try {
      recording = other.load(id);
    } catch (const Error& problem) {
      add_problem(problem.what());
      continue;
    }
    add(std::move(recording));
  }
}

void Merger::add(Recording recording) {
  recording.origin.imported = true;
  batch_bytes_ += bulk_of(recording);
  batch_.push_back(std::move(recording));
  if (batch_.size() >= kBatchRecordings || batch_bytes_ >= kBatchBytes) flush();
}

void Merger::flush() {
  if (batch_.empty()) return;
  storing_ = true;
  added_ += Archive(folder_, Archive::Mode::write).store(batch_);
  storing_ = false;
  for (Recording& recording : batch_) ids_.push_back(std::move(recording.id));
  batch_.clear();
  batch_bytes_ = 0;
}

std::vector<FailureGroup> group_failures(std::span<const Summary> summaries) {
  std::vector<FailureGroup> groups;
  std::map<std::tuple<std::string_view, Verdict, std::string_view>, std::size_t> places;
  for (const Summary& summary : summaries) {
    const Verdict verdict = summary.outcome.verdict();
    if (verdict == Verdict::pass) continue;
    const auto [place, is_new] = places.try_emplace({summary.test, verdict, summary.cause}, groups.size());
    if (is_new) groups.push_back({.simplest = summary});
    FailureGroup& group = groups[place->second];
    if (complexity(summary) < complexity(group.simplest)) group.simplest = summary;
    group.ids.push_back(summary.id);
  }
  return groups;
}

}  // namespace reweave::recorder

#include "replay/campaign/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "recorder/archive/limits.h"
#include "replay/campaign/judge.h"
#include "replay/campaign/unstored_failure.h"
#include "replay/insight/insight.h"
#include "replay/serve/shrink_input.h"
#include "replay/session/fingerprint.h"
#include "replay/shrink/shrink.h"
#include "report/report.h"

namespace reweave::replay {
namespace {

using recorder::Recording;
using recorder::Run;

constexpr std::size_t kMostHistory = 16;
constexpr std::size_t kPassesPerCommit = 256;
constexpr std::size_t kMostUnstoredBytes = std::size_t{8} << 20;

}  // namespace

Findings::Findings(Session& session, const CampaignOptions& options, CampaignResult& result)
    : session_(&session),
      options_(&options),
      result_(&result),
      archive_(options.archive, recorder::Archive::Mode::write) {}

std::vector<Recording> Findings::history() const {
  const std::vector<recorder::Summary> failures =
      archive_.list({.test = recorder::test_key(session_->factory().launch()), .failures_only = true});
  std::set<std::pair<Verdict, std::string>> seen;
  std::vector<Recording> latest;
  for (auto failure = failures.rbegin(); failure != failures.rend() && latest.size() < kMostHistory;
       ++failure) {
    const Verdict verdict = failure->outcome.verdict();
    if (verdict == Verdict::inconclusive || !seen.emplace(verdict, failure->cause).second) continue;
    try {
      latest.push_back(archive_.load(failure->id));
    } catch (const recorder::Error& error) {
      result_->remarks.push_back(std::string("An earlier failure was not tried: ") + error.what());
    }
  }
  return latest;
}

void Findings::add_pass(Run run, std::uint64_t number) {
  if (result_->first_pass) {
    unstored_bytes_ +=
        run.trace.events.size() + run.output.size() + session_->factory().input().input().bytes.size();
    unstored_.emplace_back(std::move(run), number);
    return;
  }
  Confirmation check = confirm(*session_, std::move(run));
  if (!check.difference.empty()) {
    result_->deterministic = false;
    result_->remarks.push_back(check.difference + " A failure that is found may not replay.");
  }
  store(result_->first_pass.emplace(
      session_->recording_of(std::move(check.run), origin(number, check.difference.empty()))));
}

bool Findings::count_if_known(const Run& run) {
  const auto known = by_fingerprint_.find(fingerprint(run));
  if (known == by_fingerprint_.end()) return false;
  Finding& finding = result_->findings[known->second];
  if (departures(run.outcome) < departures(finding.recording.run.outcome)) return false;
  ++finding.count;
  return true;
}

void Findings::add_failure(Run run, std::uint64_t number) {
  const std::uint64_t print = fingerprint(run);
  auto [detailed, difference] = confirm(*session_, std::move(run));
  if (!difference.empty()) {
    result_->deterministic = false;
    add_note(detailed, NoteKind::remark, "A fresh process did not repeat this run. " + difference);
  }
  Recording recording = session_->recording_of(std::move(detailed), origin(number, difference.empty()));
  const Outcome outcome = recording.run.outcome;

  std::vector<Finding>& findings = result_->findings;
  auto finding = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.original.verdict() == outcome.verdict() && other.recording.cause == recording.cause;
  });
  const bool is_new = finding == findings.end();
  if (!is_new) ++finding->count;
  by_fingerprint_[print] = static_cast<std::size_t>(finding - findings.begin());
  if (!is_new && departures(outcome) >= departures(finding->recording.run.outcome)) return;
  store(recording);
  if (is_new) finding = findings.insert(finding, {.original = outcome, .first_run = number, .count = 1});
  finding->recording = std::move(recording);
  if (!options_->shrink || !difference.empty()) return;
  shrink(*finding);
  if (add_insights(*session_, finding->recording.run)) store(finding->recording);
}

void Findings::flush(bool all) {
  if (!all && unstored_.size() < kPassesPerCommit && unstored_bytes_ < kMostUnstoredBytes) return;
  std::vector<Recording> recordings;
  recordings.reserve(unstored_.size());
  for (auto& [run, number] : unstored_) {
    recordings.push_back(session_->recording_of(std::move(run), origin(number, false)));
  }
  unstored_.clear();
  unstored_bytes_ = 0;
  if (!recordings.empty()) archive_.store(recordings);
}

recorder::Origin Findings::origin(std::uint64_t number, bool confirmed) const {
  const Shard& shard = options_->shard;
  return {.seed = options_->seed,
          .run_number = (number - 1) * shard.count + shard.index,
          .strategy = options_->strategy,
          .confirmed = confirmed};
}

void Findings::store(Recording& recording) {
  try {
    archive_.store({&recording, 1});
  } catch (const recorder::Error& error) {
    const Verdict verdict = recording.run.outcome.verdict();
    if (verdict == Verdict::pass) throw;
    throw UnstoredFailure(fmt::format("the {} found with --seed {} is not stored: {}", name_of(verdict),
                                      options_->seed, error.what()),
                          report::explain(recording, report::kLogStyle));
  }
}

void Findings::shrink(Finding& finding) {
  if (options_->on_progress) options_->on_progress({.runs = result_->runs, .shrinking = true});
  std::optional<Run> smaller = shrink_input(*session_, finding.recording);
  const Recording& start = smaller ? session_->recording_of(*smaller, {}) : finding.recording;
  if (std::optional<Run> plainer = shrink_failure(*session_, start)) smaller = std::move(plainer);
  if (!smaller || !repeats(smaller->outcome, second_opinion(*session_, *smaller).outcome)) return;
  recorder::Origin from = finding.recording.origin;
  from.shrunk_from = finding.recording.id;
  Recording shrunk = session_->recording_of(std::move(*smaller), std::move(from));
  store(shrunk);
  finding.recording = std::move(shrunk);
}

}  // namespace reweave::replay

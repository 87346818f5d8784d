#include "replay/campaign/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "recorder/archive/limits.h"
#include "replay/campaign/unstored_failure.h"
#include "replay/run/fingerprint.h"
#include "replay/run/interrupt.h"
#include "replay/triage/insight.h"
#include "replay/triage/judge.h"
#include "replay/triage/shrink.h"
#include "replay/triage/shrink_input.h"
#include "report/views/text.h"
#include "report/wording/terminal.h"

namespace reweave::replay {
namespace {

using recorder::Recording;
using recorder::Run;

constexpr std::size_t kMostHistory = 16;
constexpr std::size_t kPassesPerCommit = 256;
constexpr std::size_t kMostUnstoredBytes = std::size_t{8} << 20;

/// A failure that needs less lateness is the stronger evidence, however many preemptions it has.
bool is_plainer(const Outcome& one, const Outcome& other) {
  return std::pair(one.lateness, departures(one)) < std::pair(other.lateness, departures(other));
}

/// Whether the way in which a run started may be why it cannot be repeated. One that dealt with the outside
/// has a likelier reason.
bool may_be_artefact(const Run& run) {
  return run.live.start == RunStart::shared ||
         (run.live.start != RunStart::fresh && !run.outcome.has(kTouchesOutside));
}

}  // namespace

Findings::Findings(Session& session, const CampaignOptions& options, CampaignResult& result)
    : session_(&session), options_(&options), result_(&result), archive_(options.archive) {}

void Findings::set_deadline(Factory::Time deadline) {
  deadline_ = deadline;
  session_->factory().set_deadline(deadline);
}

std::vector<Recording> Findings::history() const {
  const recorder::Launch& launch = session_->factory().launch();
  const std::vector<recorder::Summary> failures = archive_.use([&](const recorder::Archive& archive) {
    return archive.list({.test = recorder::test_key(launch), .failures_only = true});
  });
  std::set<std::pair<Verdict, std::string>> seen;
  std::vector<Recording> latest;
  for (auto failure = failures.rbegin(); failure != failures.rend() && latest.size() < kMostHistory;
       ++failure) {
    const Verdict verdict = failure->outcome.verdict();
    if (verdict == Verdict::inconclusive || failure->outcome.has(trait::kWrapper) ||
        seen.contains({verdict, failure->cause}))
      continue;
    try {
      Recording earlier =
          archive_.use([&](const recorder::Archive& archive) { return archive.load(failure->id); });
      // It may be of another program of the same script.
      if (earlier.launch.start != 0 ? earlier.launch.start != launch.start
                                    : earlier.launch.wrapped != launch.wrapped)
        continue;
      seen.emplace(verdict, failure->cause);
      latest.push_back(std::move(earlier));
    } catch (const recorder::Error& error) {
      result_->remarks.push_back(message(Topic::history_skipped, error.what()));
    }
  }
  return latest;
}

void Findings::add_pass(Run run, std::uint64_t number, bool can_repeat) {
  if (result_->first_pass) {
    unstored_bytes_ += run.trace.events.size() + run.output.size() + run.live.input_read;
    run.live.streams.reset();
    unstored_.emplace_back(std::move(run), number);
    return;
  }
  // A pass may print what a failure never would, such as a token, and nobody has asked to see it.
  const auto keep = [&](Run pass, bool confirmed) {
    if (!options_->record_all) pass.output.clear();
    if (!options_->stores_first_pass) {
      result_->first_pass = {.launch = session_->factory().launch(), .run = std::move(pass)};
      return;
    }
    store(result_->first_pass.emplace(session_->recording_of(std::move(pass), origin(number, confirmed))));
  };
  if (!can_repeat) return keep(std::move(run), false);
  Confirmation check;
  try {
    check = confirm(*session_, run);
  } catch (const Interrupted&) {
    keep(std::move(run), false);
    throw;
  }
  if (check.difference) {
    result_->deterministic = false;
    result_->remarks.push_back(message(Topic::may_not_replay, *check.difference));
  }
  check.run.live.streams = run.live.streams;
  keep(std::move(check.run), !check.difference);
}

bool Findings::count_if_known(const Run& run) {
  const auto known = by_fingerprint_.find(fingerprint(run));
  if (known == by_fingerprint_.end()) return false;
  Finding& finding = result_->findings[known->second];
  if (is_plainer(run.outcome, finding.recording.run.outcome)) return false;
  ++finding.count;
  return true;
}

Findings::Added Findings::add_failure(Run run, std::uint64_t number, bool can_repeat) {
  const std::uint64_t print = fingerprint(run);
  if (deadline_ && options_->shrink_time)
    set_deadline(std::max(*deadline_, std::chrono::steady_clock::now() + *options_->shrink_time));
  bool is_confirmed = false;
  try {
    if (can_repeat) {
      auto [detailed, difference] = confirm(*session_, run);
      run = std::move(detailed);
      if (difference && may_be_artefact(run)) return Added::dropped;
      is_confirmed = !difference;
      result_->deterministic = result_->deterministic && is_confirmed;
      if (!is_confirmed) add_note(run, NoteKind::remark, message(Topic::not_repeated, *difference));
    }
  } catch (const Interrupted&) {
    add_failure(std::move(run), number, false);
    throw;
  }
  const Added added = is_confirmed ? Added::confirmed : Added::unconfirmed;
  Recording recording = session_->recording_of(std::move(run), origin(number, is_confirmed));
  const Outcome outcome = recording.run.outcome;

  std::vector<Finding>& findings = result_->findings;
  auto finding = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.original.verdict() == outcome.verdict() && other.recording.cause == recording.cause;
  });
  const bool is_new = finding == findings.end();
  if (!is_new) ++finding->count;
  by_fingerprint_[print] = static_cast<std::size_t>(finding - findings.begin());
  if (!is_new && !is_plainer(outcome, finding->recording.run.outcome)) return added;
  store(recording);
  if (is_new) finding = findings.insert(finding, {.original = outcome, .first_run = number, .count = 1});
  finding->recording = std::move(recording);
  keep_reported_folders();
  if (!options_->shrink || !is_confirmed) return added;
  shrink(*finding);
  if (add_insights(*session_, finding->recording.run)) store(finding->recording);
  return added;
}

void Findings::keep_reported_folders() {
  std::vector<std::string> folders;
  folders.reserve(result_->findings.size());
  for (const Finding& finding : result_->findings) folders.push_back(finding.recording.run.live.kept_folder);
  session_->factory().keep_folders(folders);
}

void Findings::leave_reported_files() {
  const Recording* reported = result_->recording();
  const bool has_failed = !result_->findings.empty();
  const std::uint32_t writes = trait::kChangedFiles | (has_failed ? trait::kStartedChild : 0);
  if (reported == nullptr || (result_->tally.traits & writes) == 0) return;
  // After a pass, any run's files will do, unless that run was cut short.
  if (has_failed && reported->origin.confirmed) session_->run(exact_trial(reported->run));
  if (reported->run.outcome.verdict() == Verdict::inconclusive || !has_failed || !result_->first_pass) return;
  const std::vector<std::string> own = reported->run.trace.texts(NoteKind::changed_file);
  for (std::string& file : result_->first_pass->run.trace.texts(NoteKind::changed_file)) {
    std::error_code ignored;
    if (std::ranges::find(own, file) == own.end() && std::filesystem::is_regular_file(file, ignored))
      result_->stale_files.push_back(std::move(file));
  }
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
  if (!recordings.empty())
    archive_.use([&](recorder::Archive& archive) { return archive.store(recordings); });
}

recorder::Origin Findings::origin(std::uint64_t number, bool confirmed) const {
  const Shard& shard = options_->shard;
  return {.seed = options_->seed,
          .run_number = (number - 1) * shard.count + shard.index,
          .strategy = options_->strategy,
          .confirmed = confirmed,
          .imported = options_->is_imported};
}

void Findings::store(Recording& recording) {
  try {
    archive_.use([&](recorder::Archive& archive) { return archive.store({&recording, 1}); });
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
  // Half of the grace after --time is left for confirming and explaining.
  constexpr std::chrono::seconds kReserve{2};
  ShrinkBudget budget{std::chrono::steady_clock::now() + options_->shrink_time.value_or(kShrinkTime)};
  if (options_->shrink_time) {
    budget.runs = std::numeric_limits<std::size_t>::max();
    if (deadline_) set_deadline(std::max(*deadline_, budget.deadline + kReserve));
  } else if (deadline_) {
    budget.deadline = std::min(budget.deadline, *deadline_ - kReserve);
  }
  finding.shrinking_cut_short = true;  // If it is interrupted.
  ShrinkBudget for_input = budget;
  for_input.deadline -= (budget.deadline - std::chrono::steady_clock::now()) / 3;
  std::optional<Run> smaller = shrink_input(*session_, finding.recording, for_input);
  const Recording& start = smaller ? session_->recording_of(*smaller, {}) : finding.recording;
  if (std::optional<Run> plainer = shrink_failure(*session_, start, budget)) smaller = std::move(plainer);
  finding.shrinking_cut_short = budget.is_spent || for_input.is_spent;
  if (!smaller || !repeats(smaller->outcome, second_opinion(*session_, *smaller).outcome)) return;
  recorder::Origin from = finding.recording.origin;
  from.shrunk_from = finding.recording.id;
  Recording shrunk = session_->recording_of(std::move(*smaller), std::move(from));
  store(shrunk);
  finding.recording = std::move(shrunk);
  keep_reported_folders();
}

}  // namespace reweave::replay

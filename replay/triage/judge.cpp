#include "replay/triage/judge.h"

#include <algorithm>

#include "replay/run/exact.h"
#include "replay/run/fingerprint.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

using recorder::Run;

/// The same hang, ended after its first few wake-ups. The steps that showed it would fill many megabytes.
Run with_few_wake_ups(Session& session, Run run) {
  constexpr std::uint64_t kMostDirectedSteps = 1 << 20;
  Trial trial = directed_trial(run, directives_of(run.trace, kMostDirectedSteps));
  trial.settings.sleep_limit = static_cast<std::uint64_t>(run.outcome.code);
  Run shorter = session.run(trial);
  const bool is_same = shorter.outcome.ending == Ending::sleeping && shorter.outcome.code == run.outcome.code;
  return is_same ? std::move(shorter) : std::move(run);
}

/// The same failure without Settings::unmerged_steps, if it does not need them. A loop that spins to the end
/// is then a few steps rather than tens of thousands.
Run with_usual_steps(Session& session, const Run& run) {
  Trial trial = directed_trial(run, directives_of(run.trace, kLongestDirectedRun));
  trial.settings.unmerged_steps = 0;
  Run usual = session.run(trial);
  const bool is_same = fingerprint(usual) == fingerprint(run);
  return is_same && usual.outcome.preemptions <= run.outcome.preemptions ? usual : run;
}

recorder::Message likely_source(const Run& run, const Run& again) {
  std::vector<recorder::Message> sources = again.trace.messages(NoteKind::influence);
  // The second run may have stopped at what the first left behind, before it used the name itself.
  if (run.trace.note(NoteKind::shared_name) != nullptr)
    sources.insert(sources.begin(), message(Topic::shared_by_runs, report::shared_names_in(run.trace)));
  if (sources.empty())
    return {run.outcome.has(trait::kWaitedOutside) ? Topic::outside_input : Topic::lasting_state};
  return report::joined(Topic::or_else, sources);
}

/// One assertion may fail in place of another after the very same steps.
bool ends_alike(const Run& run, const Run& again) {
  return repeats(run.outcome, again.outcome) &&
         (run.outcome.ending != Ending::signal || !run.outcome.has(trait::kChangedFiles) ||
          fingerprint(run) == fingerprint(again));
}

}  // namespace

Run second_opinion(Session& session, Run run) {
  if (run.settings.unmerged_steps != 0 && run.outcome.ending == Ending::spin)
    run = with_usual_steps(session, run);
  if (run.outcome.ending == Ending::sleeping && run.settings.sleep_limit == 0)
    return with_few_wake_ups(session, std::move(run));
  const bool was_hurried = run.outcome.has(trait::kPassedSpinners) && run.settings.hurries_clock();
  if (run.outcome.verdict() == Verdict::pass || run.outcome.verdict() == Verdict::hang || !was_hurried)
    return run;
  Trial trial = directed_trial(run, directives_of(run.trace));
  trial.settings.patience = Settings().patience;
  Run unhurried = session.run(trial);
  return unhurried.outcome.verdict() == Verdict::pass ? unhurried : run;
}

bool fails_on_leftovers(Session& session, const Run& failure, const Run& pass) {
  // What a child or another process does may vary, so one more failure shows little.
  constexpr int kTries = 3;
  constexpr std::uint32_t kLasting = trait::kChangedFiles | trait::kStartedChild | trait::kHeardOutside;
  if (!failure.outcome.has(kLasting) && !pass.outcome.has(kLasting)) return false;
  const auto again = [&](const Run& run) {
    return session.run(directed_trial(run, directives_of(run.trace)));
  };
  for (int tried = 0; tried < kTries; ++tried) {
    if (again(pass).outcome.ending == Ending::completed) return false;
  }
  // A real failure may itself have left something behind. It then fails in another way the second time.
  const Run second = again(failure);
  return fingerprint(second) == fingerprint(failure) &&
         (second.outcome.steps == failure.outcome.steps || failure.outcome.has(trait::kHeardOutside));
}

Confirmation confirm(Session& session, Run run) {
  Trial exact = exact_trial(run);
  exact.sets_folder_aside = true;
  Run again = session.run(exact);
  if (ends_alike(run, again)) {
    for (const recorder::Note& note : run.trace.notes) {
      if (note.kind == NoteKind::insight) again.trace.notes.push_back(note);
    }
    return {std::move(again)};
  }
  recorder::Message difference =
      message(Topic::two_results, describe_divergence(run.outcome, again), likely_source(run, again));
  if (run.outcome.verdict() != Verdict::pass && !run.outcome.has(trait::kChangedFiles)) {
    // The failure may be there although the steps to it are not quite the same. After a run that has changed
    // files, it could as well be a new one.
    Trial trial = directed_trial(run, directives_of(run.trace));
    trial.detailed = true;
    trial.sets_folder_aside = true;
    if (Run similar = session.run(trial); similar.outcome.ending == run.outcome.ending) {
      if (repeats(similar.outcome, session.run(exact_trial(similar)).outcome)) return {std::move(similar)};
      run = std::move(similar);
    }
  }
  return {std::move(run), std::move(difference)};
}

std::optional<Run> repeat_with_cause(Session& session, const Run& run, const std::string& cause) {
  Trial exact = exact_trial(run);
  exact.sets_folder_aside = true;
  Run again = session.run(exact);
  if (!repeats(run.outcome, again.outcome) || session.diagnose(again) != cause) return {};
  return again;
}

Run repeat_with_known_loop(Session& session, Run run) {
  Trial informed = directed_trial(run, directives_of(run.trace));
  informed.sets_folder_aside = true;
  Run again = session.run(informed);
  // A file that the first run has left may keep the second from ever coming to the loop.
  const bool has_missed_loop =
      run.outcome.has(trait::kChangedFiles) &&
      std::ranges::count(again.trace.sites, Op::polled_load, &recorder::Site::op) == 0;
  const bool hides_failure =
      has_missed_loop && again.outcome.ending == Ending::completed && run.outcome.ending != Ending::completed;
  return hides_failure ? std::move(run) : std::move(again);
}

}  // namespace reweave::replay

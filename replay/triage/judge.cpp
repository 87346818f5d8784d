#include "replay/triage/judge.h"

#include "replay/run/exact.h"
#include "replay/run/fingerprint.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

using recorder::Run;

constexpr std::uint32_t kHighPatience = 100'000;

TaskId last_task(const recorder::Trace& trace) {
  TaskId task{};
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind == EventKind::step) task = event.task;
  }
  return task;
}

/// Half the limit, so that a computation which ends just past it is not taken for a wait.
bool is_freed_by_others(Session& session, const Run& run) {
  const std::vector<TaskName> names = task_names(run.trace);
  const std::size_t task = raw(last_task(run.trace));
  if (run.outcome.steps == 0 || run.outcome.tasks < 2 || task >= names.size()) return false;
  Trial trial = directed_trial(run, directives_of(run.trace, run.outcome.steps - 1));
  trial.directives.push_back({.kind = Directive::Kind::hold, .task = names[task]});
  trial.settings.compute_limit /= 2;
  const Run held = session.run(trial);
  if (held.outcome.ending != Ending::computing) return true;
  // Another task may wait in the same way, further on.
  return task_names(held.trace).at(raw(last_task(held.trace))) != names[task] &&
         is_freed_by_others(session,
                            {.settings = run.settings, .outcome = held.outcome, .trace = held.trace});
}

Run reconsider_computing(Session& session, Run run) {
  if (is_freed_by_others(session, run)) {
    run.outcome.ending = Ending::escaped;
    add_note(run, NoteKind::insight, {Topic::hidden_loop});
    return run;
  }
  const Nanoseconds long_limit = run.settings.hang_timeout * kLongComputeFactor;
  Nanoseconds allowed = run.settings.compute_limit;
  if (run.settings.clock != Clock::strict && allowed < long_limit) {
    Trial trial = directed_trial(run, directives_of(run.trace));
    allowed = trial.settings.compute_limit = long_limit;
    if (Run longer = session.run(trial); longer.outcome.ending != Ending::computing) return longer;
  }
  add_note(run, NoteKind::insight, message(Topic::still_computing, allowed));
  return run;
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
  if (run.outcome.ending == Ending::computing) run = reconsider_computing(session, std::move(run));
  const bool clock_may_have_rushed =
      run.outcome.has(trait::kPassedSpinners) && run.settings.patience < kHighPatience;
  if (run.outcome.verdict() == Verdict::pass || run.outcome.verdict() == Verdict::hang ||
      !clock_may_have_rushed) {
    return run;
  }
  Trial trial = directed_trial(run, directives_of(run.trace));
  trial.settings.patience = kHighPatience;
  Run patient = session.run(trial);
  return patient.outcome.verdict() == Verdict::pass ? patient : run;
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
  if (run.outcome.ending == Ending::escaped && again.outcome.ending == Ending::computing) {
    again.outcome.ending = Ending::escaped;
  }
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

}  // namespace reweave::replay

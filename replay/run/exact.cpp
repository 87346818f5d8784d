#include "replay/run/exact.h"

#include <filesystem>

#include "recorder/model/error.h"

namespace reweave::replay {
namespace {

using recorder::Recording;
using recorder::Run;

recorder::Message describe_end(const Outcome& outcome) {
  if (outcome.ending == Ending::signal) return message(Topic::end_by_signal, outcome.code, outcome.steps);
  if (outcome.ending == Ending::exit_status)
    return message(Topic::end_by_status, outcome.code, outcome.steps);
  return message(Topic::end_by_verdict, name_of(outcome.verdict()), outcome.steps);
}

/// What further runs showed of the recorded run holds for its replay too.
void carry_over_insights(const Run& recorded, Run& run) {
  for (const recorder::Note& note : recorded.trace.notes) {
    if (note.kind == NoteKind::insight || note.kind == NoteKind::excerpt) run.trace.notes.push_back(note);
  }
}

std::string engine_build_of(const Run& run) {
  for (const auto& module : run.trace.modules) {
    if (module.path.find("/libreweave.so") != std::string::npos) return module.build_id;
  }
  return {};
}

void mark_diverged(const Recording& recording, Run& run, bool same_build) {
  if (run.outcome.ending != Ending::diverged) {
    recorder::Message text = describe_divergence(recording.run.outcome, run);
    std::erase_if(run.trace.notes, [](const recorder::Note& note) {
      return note.kind == NoteKind::cause || note.kind == NoteKind::related || note.kind == NoteKind::advice;
    });
    add_note(run, NoteKind::cause, std::move(text));
    run.outcome.ending = Ending::diverged;
    run.outcome.code = 0;
  }
  if (same_build &&
      (run.outcome.has(trait::kRandomAddresses) || recording.run.outcome.has(trait::kRandomAddresses))) {
    add_note(run, NoteKind::advice, {Topic::random_addresses});
    return;
  }
  if (const std::string engine = engine_build_of(recording.run);
      same_build && !engine.empty() && engine != engine_build_of(run)) {
    add_note(run, NoteKind::advice, {Topic::other_engine});
    return;
  }
  add_note(run, NoteKind::advice,
           same_build ? message(Topic::same_executable) : message(Topic::other_executable));
}

}  // namespace

Trial trial_for(const Recording& recording, const std::optional<Schedule>& pinned, bool same_build) {
  if (!pinned) return exact_trial(recording.run, same_build);
  Trial trial = directed_trial(recording.run, *pinned);
  trial.detailed = true;
  return trial;
}

Recording replay_exactly(Session& session, const Recording& recording,
                         const std::optional<Schedule>& pinned) {
  Trial trial = trial_for(recording, pinned, false);
  trial.sets_folder_aside = true;
  Run run = session.run(trial);
  if (run.outcome.has(trait::kWrapper)) return {.run = std::move(run)};
  const Outcome& expected = recording.run.outcome;
  const bool same =
      pinned ? run.outcome.trace_hash == expected.trace_hash && run.outcome.verdict() == expected.verdict()
             : repeats(expected, run.outcome);
  if (same) {
    carry_over_insights(recording.run, run);
  } else {
    mark_diverged(recording, run, session.build_id() == recording.build_id);
  }
  Recording result = session.recording_of(std::move(run), recording.origin);
  result.id = recording.id;
  return result;
}

recorder::Message describe_divergence(const Outcome& first, const Run& second) {
  const recorder::Note* cause = second.trace.note(NoteKind::cause);
  if (second.outcome.ending == Ending::diverged && cause != nullptr) return cause->message();
  const bool by_other_steps =
      first.steps == second.outcome.steps && first.trace_hash != second.outcome.trace_hash;
  return message(by_other_steps ? Topic::ended_by_other_steps : Topic::ended_otherwise,
                 std::min(first.steps, second.outcome.steps), describe_end(first),
                 describe_end(second.outcome));
}

}  // namespace reweave::replay

#include "replay/triage/known_races.h"

#include <algorithm>
#include <iterator>

#include "engine/protocol/race_fact.h"
#include "report/analysis/explanation.h"

namespace reweave::replay {
namespace {

using recorder::Note;
using recorder::Run;
using Words = std::vector<std::uint64_t>;

/// Returns whether any was new.
bool merge(Words& sorted, std::span<const std::uint64_t> more) {
  const std::size_t before = sorted.size();
  sorted.insert(sorted.end(), more.begin(), more.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted.size() != before;
}

/// The first note, and the related ones that follow it.
std::span<const Note> first_group(std::span<const Note> notes) {
  const auto end = std::find_if(notes.begin() + 1, notes.end(),
                                [](const Note& note) { return note.kind != NoteKind::related; });
  return {notes.begin(), end};
}

/// The cause that the run would have if this race had ended it.
std::string cause_of_race(const recorder::Trace& trace, std::span<const Note> race) {
  Run ended{.outcome = {.ending = Ending::race},
            .trace = {.stacks = trace.stacks,
                      .notes = {race.begin(), race.end()},
                      .modules = trace.modules,
                      .symbols = trace.symbols}};
  ended.trace.notes.front().kind = NoteKind::cause;
  return report::cause_of(ended);
}

}  // namespace

void KnownRaces::learn(std::span<const std::uint64_t> new_facts) {
  if (new_facts.empty()) return;
  const auto count_changes = [this] {
    return std::ranges::count_if(learned_,
                                 [](auto word) { return kind_of_fact(word) != RaceFact::reported; });
  };
  merge(learned_, new_facts);
  revision_ = static_cast<std::uint64_t>(count_changes());
}

void KnownRaces::adopt(const Run& run) {
  Words racy;
  std::ranges::copy_if(run.learned, back_inserter(racy), [](auto word) {
    const RaceFact kind = kind_of_fact(word);
    return kind == RaceFact::racy || kind == RaceFact::polled || kind == RaceFact::waited;
  });
  learn(racy);
}

bool KnownRaces::wants(const Outcome& outcome) const {
  return outcome.has(trait::kReportedRace) || outcome.ending == Ending::race;
}

Run KnownRaces::review(Run run) {
  suppressions_.read_built_in(run.trace);
  if (run.outcome.has(trait::kReportedRace)) collect(detailed(run));
  while (run.outcome.ending == Ending::race) {
    // The run has the stacks' innermost frames, which are all that the standard rules need. They must also do
    // if it does not repeat.
    Run shown = suppressions_.empty() ? run : detailed(run);
    if (suppressions_.empty() || shown.outcome.ending != Ending::race) session_->diagnose(shown = run);
    const std::vector<Note>& notes = shown.trace.notes;
    const auto cause = std::ranges::find(notes, NoteKind::cause, &Note::kind);
    if (cause == notes.end()) break;
    const Words new_facts = suppressions_.facts_for(shown.trace, first_group({cause, notes.end()}));
    Trial trial = directed_trial(run, directives_of(run.trace));
    if (!merge(trial.learned, new_facts)) break;
    learn(new_facts);
    run = session_->run(trial);
  }
  return run;
}

Run KnownRaces::detailed(const Run& run) {
  Run again = session_->run(exact_trial(run));
  session_->diagnose(again);
  return again;
}

void KnownRaces::collect(Run run) {
  std::vector<Note> kept;
  std::vector<std::string> causes;
  for (std::span<const Note> rest = run.trace.notes; !rest.empty();) {
    const std::span<const Note> group = first_group(rest);
    rest = rest.subspan(group.size());
    if (group.front().kind == NoteKind::race) {
      const Words new_facts = suppressions_.facts_for(run.trace, group);
      learn(new_facts);
      std::string cause = cause_of_race(run.trace, group);
      if (!new_facts.empty() || !causes_.insert(cause).second) continue;
      causes.push_back(std::move(cause));
    } else if (group.front().kind != NoteKind::task_name && group.front().kind != NoteKind::object_name) {
      continue;
    }
    kept.insert(kept.end(), group.begin(), group.end());
  }
  if (causes.empty()) return;
  run.trace.notes = std::move(kept);
  run.outcome.ending = Ending::completed;  // Whatever else befell it is reported as a failure.
  reported_->push_back({session_->recording_of(std::move(run), {}), std::move(causes)});
}

}  // namespace reweave::replay

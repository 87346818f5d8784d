#include "replay/triage/known_races.h"

#include <algorithm>
#include <iterator>

#include "engine/protocol/race_fact.h"
#include "replay/run/fingerprint.h"
#include "replay/triage/unseen_order.h"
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
    return kind == RaceFact::racy || kind == RaceFact::polled || kind == RaceFact::waited ||
           kind == RaceFact::ordering;
  });
  learn(racy);
}

bool KnownRaces::wants(const Outcome& outcome) const {
  return outcome.has(trait::kReportedRace) || outcome.ending == Ending::race;
}

Run KnownRaces::review(Run run) {
  for (Words facts; !(facts = facts_against(run)).empty();) {
    Trial trial = directed_trial(run, directives_of(run.trace));
    if (!merge(trial.learned, facts)) break;
    // What could not be decided here may be in another run.
    if (kind_of_fact(facts.front()) != RaceFact::undecided) learn(facts);
    // A pair that was reported by mistake may yet race in earnest.
    std::erase_if(learned_, [](auto word) { return kind_of_fact(word) == RaceFact::reported; });
    run = session_->run(trial);
    if (run.outcome.has(trait::kReportedRace)) learn(session_->new_facts());
  }
  if (run.outcome.has(trait::kReportedRace)) collect(detailed(run));
  return run;
}

/// The facts with which the run would not have found what it did.
Words KnownRaces::facts_against(const Run& run) {
  suppressions_.read_built_in(run.trace);
  if (Words facts = suppressing_facts(run); !facts.empty()) return facts;
  if (!is_in_doubt(run)) return {};
  const bool has_reports = run.outcome.has(trait::kReportedRace);
  const std::uint64_t print = fingerprint(run);
  if (!has_reports && real_failures_.contains(print)) return {};
  UnseenOrder found = find_unseen_order(*session_, run, false);
  if (found.facts.empty() && !found.undecided.empty() && !found.gave_up && may_presume_) {
    // The search goes on, since a later run may show that those accesses are atomic, or find a certain bug.
    excused_.push_back(directed_trial(run, directives_of(run.trace)));
    found = find_unseen_order(*session_, run, true);
  }
  if (!found.facts.empty()) return found.facts;
  if (found.undecided.empty() && !has_reports) real_failures_.insert(print);
  return found.undecided;
}

std::vector<Run> KnownRaces::withdraw_presumed_order() {
  may_presume_ = false;
  Words proven;
  std::ranges::copy_if(learned_, back_inserter(proven),
                       [](auto word) { return kind_of_fact(word) == RaceFact::ordering; });
  std::vector<Run> runs;
  for (Trial& trial : std::exchange(excused_, {})) {
    std::erase_if(trial.learned, [](auto word) { return kind_of_fact(word) == RaceFact::presumed; });
    merge(trial.learned, proven);
    runs.push_back(session_->run(trial));
  }
  return runs;
}

Words KnownRaces::suppressing_facts(const Run& run) {
  if (run.outcome.ending != Ending::race) return {};
  Run shown = detailed(run);
  // If it does not repeat, the stacks' innermost frames must do.
  if (shown.outcome.ending != Ending::race) session_->diagnose(shown = run);
  const std::vector<Note>& notes = shown.trace.notes;
  const auto cause = std::ranges::find(notes, NoteKind::cause, &Note::kind);
  return cause != notes.end() ? suppressions_.facts_for(shown.trace, first_group({cause, notes.end()}))
                              : Words();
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

#include "replay/triage/unseen_order.h"

#include <algorithm>

#include "engine/protocol/race_fact.h"

namespace reweave::replay {
namespace {

bool has_race(const Outcome& outcome) {
  return outcome.ending == Ending::race || outcome.has(trait::kReportedRace);
}

/// What comes after the last stale access cannot make it wrong, and may be long.
recorder::Trace up_to_last_stale_access(const recorder::Trace& whole) {
  recorder::Trace part{.sites = whole.sites};
  std::size_t needed = 0;
  Event event;
  for (EventReader reader = whole.read(); reader.next(event);) {
    part.append(event);
    const std::optional<ChoiceKind> kind = event.departure();
    if (kind == ChoiceKind::stale_read || kind == ChoiceKind::early_store) needed = part.events.size();
  }
  part.events.resize(needed);
  return part;
}

}  // namespace

bool is_in_doubt(const recorder::Run& run) {
  const Verdict verdict = run.outcome.verdict();
  const bool has_finding =
      has_race(run.outcome) || (verdict != Verdict::pass && verdict != Verdict::inconclusive);
  const bool is_undecided =
      std::ranges::find(run.learned, RaceFact::undecided, kind_of_fact) != run.learned.end();
  return has_finding && !is_undecided && run.trace.note(NoteKind::doubt) != nullptr;
}

UnseenOrder find_unseen_order(Session& session, const recorder::Run& run, bool presumes) {
  Trial trial = exact_trial(run);
  recorder::Trace part;
  if (!has_race(run.outcome)) trial.script = &(part = up_to_last_stale_access(run.trace));
  for (const recorder::Note& note : run.trace.notes) {
    if (note.kind == NoteKind::doubt) trial.learned.push_back(plain_fact(RaceFact::deciding, note.address));
  }
  if (presumes) trial.learned.push_back(kPresumeAll);
  std::ranges::sort(trial.learned);
  // A waiting loop that it meets is among the facts that it ends up with.
  std::vector<std::uint64_t> words = session.run(trial).learned;
  words.insert(words.end(), session.new_facts().begin(), session.new_facts().end());

  UnseenOrder found;
  for (const std::uint64_t word : words) {
    const RaceFact kind = kind_of_fact(word);
    if (std::ranges::binary_search(trial.learned, word)) continue;
    if (kind == RaceFact::undecided) {
      found.undecided.push_back(word);
      found.gave_up = found.gave_up || word % (1ULL << kFactOffsetBits) == raw(Undecided::gave_up);
    } else if (kind == RaceFact::ordering || kind == RaceFact::presumed || kind == RaceFact::polled ||
               kind == RaceFact::follows_pointers) {
      found.facts.push_back(word);
    }
  }
  return found;
}

void leave_undecided(recorder::Run& run) {
  const recorder::Note* doubt = run.trace.note(NoteKind::doubt);
  if (!is_in_doubt(run) || doubt->text.empty() || run.outcome.ending == Ending::completed) return;
  const recorder::Message said = message(
      run.outcome.ending == Ending::race ? Topic::undecided_race : Topic::undecided_stale_read, doubt->text);
  std::vector<recorder::Note>& notes = run.trace.notes;
  notes.insert(notes.begin(), {.kind = NoteKind::cause, .text = said.arguments, .topic = said.topic});
  run.outcome.ending = Ending::unmodelled;
}

}  // namespace reweave::replay

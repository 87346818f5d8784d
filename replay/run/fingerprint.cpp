#include "replay/run/fingerprint.h"

#include "engine/protocol/hash.h"

#include <set>

namespace reweave::replay {

std::uint64_t fingerprint(const recorder::Run& run) {
  std::uint64_t hash = hash_words(run.outcome.ending, run.outcome.code);
  const recorder::Note* cause = run.trace.note(NoteKind::cause);
  if (cause != nullptr && cause->is_assertion())
    return fold(hash, std::hash<std::string>()(cause->first_argument()));
  if (cause != nullptr && cause->stack != StackId::none) {
    for (const recorder::Note& note : run.trace.notes) {
      if (note.kind != NoteKind::cause && note.kind != NoteKind::related) continue;
      for (const recorder::Address frame : run.trace.stack(note.stack)) hash = fold(hash, frame);
    }
    return hash;
  }
  // Wrappers that are not inlined give every lock one address, so the objects have to tell waits apart.
  std::set<std::uint64_t> waits;
  Event event;
  for (EventReader reader = run.trace.read(); reader.next(event);) {
    if (event.kind != EventKind::pending) continue;
    const std::uint64_t object = run.trace.object(event.object()).address % kStackShiftBytes;
    waits.insert(hash_words(run.trace.site(event.site()).code, object));
  }
  for (const std::uint64_t wait : waits) hash = fold(hash, wait);
  return hash;
}

}  // namespace reweave::replay

// The order that code without hooks gives. It travels only through memory that both tasks have used.
//
// Every locked instruction there is watched (sites/sites.h), and counts as a seq_cst update. But on x86 a
// release store and an acquire load are plain moves, like a million others, and watching them all is some
// hundred times slower. So they are found when they matter:
//
//   1. A run that has a race or a stale access notes the epoch from which unseen order could excuse it.
//   2. The supervisor replays that run as a **deciding run**. From that epoch on, it watches every plain load
//   and
//      store without hooks.
//   3. A load may read a store that its task knew nothing of. If the word is an atomic, the two are an
//      acquire and a release. They become facts (RaceFact::ordering), and later runs watch them.
//
// A word counts as an atomic if a locked instruction, a hook or a futex has used it, if a task has waited for
// it to change, or if a library uses it in a thread that it has started itself. Any other may as well be data
// that is raced on. Order through it is only *presumed*, so that the search can go on. If it is still
// unproven when the search ends, the finding is inconclusive. So is one whose deciding run would take too
// long. A deciding run that finds nothing shows that the finding is real.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/memory/location.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// Call once there is a DetectorCache.
void watch_code_without_hooks();

/// What the run has just found would be wrong if code without hooks had passed on `epoch`.
void note_doubt(Epoch epoch);

/// In a deciding run: this epoch begins.
void start_deciding_if_in_doubt(Epoch epoch);

/// In a deciding run, at a race on `address`: ends the run if code that cannot be watched could excuse it.
void give_up_unless_decidable(std::uintptr_t address);

/// `self` is about to acquire what the last store to `location`, which is surely an atomic, has released.
void learn_store_if_needed(const TaskState& self, const Location& location);

/// What a deciding run could not follow, such as the name of a library. Empty if there is nothing.
std::string_view source_of_unseen_order();

}  // namespace reweave::engine::memory

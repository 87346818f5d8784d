// Decides whether an x86 could have made a stale access, for the report. Only a detailed run does.
//
// The model is x86-TSO in its axiomatic form (Owens, Sarkar and Sewell, 2009), under the usual compilation: a
// seq_cst store and every update is a locked instruction, and any other access a plain move. An execution is
// allowed if these orders together have no cycle: each task's own order, but for a store before a later load;
// each atomic's modification order; a store before another task's load that read it; and a load before the
// stores that it missed. Only a stale access has an edge back in time, so a cycle is looked for at each of
// those.
#pragma once

#include <cstdint>

#include "engine/memory/state.h"
#include "engine/protocol/ids.h"

namespace reweave::engine::memory {

struct MachineAccess {
  const void* object;  ///< Null for a fence.
  double rank;         ///< Of the store that it made, or else of the one that it read. See Store::rank.
  TaskId task;
  bool writes;
  bool is_locked;
  bool reads_own_store = false;
};

void log_machine_access(const MachineAccess& access);
void log_locked_update(TaskId task, const void* object);

/// Locks and the like count as locked updates of `object`.
[[gnu::always_inline]] inline void log_synchronisation(TaskId task, const void* object) {
  if (detector_state().explains_weak_memory) [[unlikely]]
    log_locked_update(task, object);
}

/// Whether the run is still one that x86 allows, given that it was before the access that was logged last.
bool x86_allows_last_access();

}  // namespace reweave::engine::memory

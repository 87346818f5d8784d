// Which of an atomic's older values a task may still see, under the memory model of C++20.
//
// An atomic keeps its last few stores in their modification order, and real memory holds the last of them. A
// store has marks: the epochs in which it was written and read. For each access, the *floor* is the newest
// store that the task must see:
//
//   - one with a mark that happens before the access. That gives the four coherence rules of [intro.races].
//   - one with a mark that came before a seq_cst fence, if the access is seq_cst or comes after a later such
//     fence. The same goes for a store that a seq_cst operation has written or read. That gives
//     [atomics.order], with the order of execution as the total order of seq_cst operations.
//   - one made before the task, or one that it comes after, last entered the kernel or met synchronisation
//   that
//     the detector does not follow.
//   - one that is older than kLongestDelay on the virtual clock.
//
// A load may read any store from the floor up. A store goes directly after any store from the floor up, but
// never between an update and the store that it read. An update does the same, and reads its predecessor.
// Only stores that have been executed can be read, so there is no load buffering and no value out of thin
// air.
//
// Forgetting older stores only rules outcomes out, so it is what happens in any doubt: after a plain write,
// an access of another size, or a change by code without hooks.
//
// The idea of tracking when each thread first saw a store is Relacy's and Loom's. Putting a store before
// others is from CDSChecker (Norris and Demsky, 2013).
#pragma once

#include <cstdint>

#include "engine/memory/location.h"
#include "engine/memory/store.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// What an operation would do with the store that it follows.
struct Intent {
  enum class Kind : std::uint8_t { load, store, update, compare_exchange };

  Kind kind;
  bool is_seq_cst;
  Value expected = 0;  ///< For a compare-exchange.
};

/// Makes the choice of which store an operation follows. Null stands for the latest.
Store* choose_older_store(TaskState& self, Location& location, const Intent& intent);

/// The task has read `store`, or has just written it.
void mark_seen(TaskState& self, Location& location, Store& store, MemoryOrder order);

/// Puts a store directly after `previous`, with that one's release sequence, and returns it. If `previous` is
/// the latest, the new store takes its place in `location`.
Store& add_store(TaskState& self, Location& location, Store& previous, Value value);

/// The atomic now holds `value`, and no load may see an earlier one.
void restart_history(Location& location, Value value);

void forget_older_stores(Location& location);

/// The part of a seq_cst fence that lies between its acquiring and its releasing.
void pass_seq_cst_fence(TaskState& self);

}  // namespace reweave::engine::memory

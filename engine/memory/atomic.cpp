#include "engine/memory/atomic.h"

#include "engine/core/atomic_result.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/process_table.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/memory/access.h"
#include "engine/memory/findings.h"
#include "engine/memory/hookless_order.h"
#include "engine/memory/location.h"
#include "engine/memory/store_buffers.h"
#include "engine/memory/weak_notes.h"

namespace reweave::engine::memory {
namespace {

void check_not_freed(TaskState& self, const Atomic& atomic) {
  if (!peek_cell(atomic.address).is_freed()) [[likely]]
    return;
  const Record kind = atomic.op == Op::atomic_load ? kAtomicRead : kAtomicWrite;
  report_use_after_free(self, atomic.address,
                        kind | (Record{raw(self.calls.origin(atomic.code))} << kOriginShift));
}

/// Threads outside the bubble and other processes may write it, and may pass on order that nothing here
/// records.
bool has_other_users(const Atomic& atomic) {
  return worker.has_outside_threads || ((this_run().has_forked || has_process_table()) &&
                                        is_shared_memory(reinterpret_cast<const void*>(atomic.address)));
}

/// A location ends with its granule, so an atomic of 16 bytes overlaps the locations of the next one unseen.
void forget_stores_across_granules(const Atomic& atomic) {
  const bool is_wide = atomic.size > kGranule;
  if (!is_wide && (atomic.address & kGranule) == 0) return;
  const Overflow* overflow = peek_cell(atomic.address ^ kGranule).overflow();
  for (Location* other = overflow != nullptr ? overflow->locations : nullptr; other != nullptr;
       other = other->next) {
    if (is_wide || other->size > kGranule) forget_older_stores(*other);
  }
}

/// Makes the location's latest store agree with the value that an operation has found in real memory.
void notice_value(TaskState& self, Location& location, const Atomic& atomic, Value present) {
  const bool is_known = location.has_value && location.size == atomic.size;
  if (is_known && location.latest.value == present) [[likely]]
    return;
  if (is_known) {
    // Code without hooks has changed it. Whether that gives order is for hookless_order.h to find out.
    if (bubble().unfinished > 1) add_trait(trait::kUnmodelledOrder);
    detector_state().has_outside_writes |= has_other_users(atomic);
    self.see_all_stores();
  }
  restart_history(location, present);
  location.is_atomic = true;
  location.size = static_cast<std::uint8_t>(atomic.size);
  detector_state().has_wide_atomics |= atomic.size > kGranule;
  // A plain write must clear `has_value`, so it must not pass for a repeat of an earlier one.
  if (!std::exchange(location.has_value, true)) self.tick();
}

void read_from(TaskState& self, const Location& location, const Effect& effect) {
  if (self.ignores_order != 0) return self.see_all_stores();
  VectorClock& into = effect.order.acquires() ? self.clock : self.relaxed_reads;
  if (effect.stale != nullptr) return into.join(effect.stale->released);
  for_each_overlap(location, [&](const Location& written) {
    if (written.plain_store_epoch != 0) [[unlikely]]
      learn_store_if_needed(self, written);
    into.join(written.latest.released);
  });
}

/// An update continues the release sequence that it reads from, and a store ends it. Before C++20, and in C,
/// a relaxed store by the task that began the sequence continues it too. The detector accepts that older
/// rule.
///
/// An update with release order alone gives its own task no order. Beyond the standard, though as on every
/// processor, the task's later release writes pass on what the update read. Lock-free queues count their
/// consumers out of a block in that way, and the last one puts the block on a free list.
void release_into(TaskState& self, Store& store, const Effect& effect) {
  if (self.ignores_order != 0) return self.release(store.released);
  if (!effect.reads && (effect.order.releases() || store.sequence_owner != self.task->id)) {
    store.released.zero();
    store.sequence_owner = TaskId::none;
  }
  if (effect.order.releases()) {
    store.sequence_owner = self.task->id;
    if (effect.reads && !effect.order.acquires()) self.release_reads.join(store.released);
    store.released.join(self.release_reads);
    self.release(store.released);
  } else {
    store.released.join(self.fenced);
  }
}

/// The store that follows `older` in the modification order.
const Store& store_after(const Location& location, const Store& older) {
  const Store* next = &location.latest;
  while (next->older != &older) next = next->older;
  return *next;
}

/// `own` is the store that the operation has made, or else the one that it has read.
void log_for_report(const TaskState& self, const Location& location, const Atomic& atomic,
                    const Effect& effect, const Store& own) {
  const bool is_locked =
      atomic.op == Op::atomic_store ? effect.order.is_seq_cst() : atomic.op != Op::atomic_load;
  log_machine_access({&location, own.rank, self.task->id, effect.writes, is_locked,
                      !effect.writes && own.writer == self.task->id});
}

}  // namespace

bool before_atomic(TaskState& self, const Atomic& atomic, bool is_idle, std::uint64_t seen) {
  check_not_freed(self, atomic);
  if (atomic.size == 1 && atomic.op == Op::atomic_load && location_at(atomic.address, 1).is_final)
    return false;
  const bool stepped =
      step_on_memory(self, {atomic.op, atomic.address, atomic.size, atomic.code, is_idle, seen});
  check_not_freed(self, atomic);
  return stepped;
}

Store* choose_stale(TaskState& self, const Atomic& atomic, Value present, const Intent& intent) {
  if (!detector_state().has_weak_memory) return nullptr;
  Location& location = location_at(atomic.address, atomic.size);
  if (location.latest.older == nullptr || !location.has_value || location.size != atomic.size ||
      location.latest.value != present) {
    return nullptr;
  }
  return choose_older_store(self, location, intent);
}

bool fails_spuriously(TaskState& self, const Atomic& atomic, Value expected) {
  if (choose(*self.task, ChoiceKind::spurious_failure, 2) == 0) return false;
  note_spurious_failure(self, atomic, expected);
  return true;
}

void after_atomic(TaskState& self, const Atomic& atomic, const Effect& effect) {
  const DetectorState& state = detector_state();
  Location& location = location_at(atomic.address, atomic.size);
  if (effect.stale == nullptr) notice_value(self, location, atomic, effect.before);
  if (effect.reads) read_from(self, location, effect);
  record_atomic_result(*self.task, atomic.op, effect.writes,
                       static_cast<std::uint64_t>(effect.writes ? effect.after : effect.before), atomic.size);
  if (atomic.op == Op::compare_exchange && !effect.writes && atomic.size == sizeof(void*))
    self.pointer_from_failed_exchange = static_cast<std::uintptr_t>(effect.before);
  const OriginId origin = self.calls.origin(atomic.code);
  check_access(self, atomic.address, atomic.size, effect.writes ? kAtomicWrite : kAtomicRead, origin);

  Store& followed = effect.stale != nullptr ? *effect.stale : location.latest;
  const Store* missed = effect.stale != nullptr ? &store_after(location, followed) : nullptr;
  Store& own = effect.writes ? add_store(self, location, followed, effect.after) : followed;
  if (effect.writes) {
    own.is_update = effect.reads;
    own.order = effect.order;
    own.origin = origin;
  }
  if (state.explains_weak_memory) [[unlikely]]
    log_for_report(self, location, atomic, effect, own);
  if (missed != nullptr) [[unlikely]]
    note_stale_access(self, atomic, effect, followed, *missed);
  mark_seen(self, location, own, effect.order);
  if (effect.writes) release_into(self, own, effect);

  const bool has_changed = effect.stale == nullptr && effect.after != effect.before;
  for_each_overlap(location, [&](Location& other) {
    if (&other == &location) return;
    other.has_value &= !has_changed;
    forget_older_stores(other);
  });
  if (state.has_wide_atomics) [[unlikely]]
    forget_stores_across_granules(atomic);
  if (has_other_users(atomic)) [[unlikely]] {
    forget_older_stores(location);
    self.see_all_stores();
  }
  if (has_changed) note_progress();
}

void fence(TaskState& self, MemoryOrder order, Code code) {
  self.loops.before_idle(*self.task, {Op::fence, nullptr, code}, reinterpret_cast<std::uintptr_t>(code));
  order_by_fence(self, order);
}

void order_by_fence(TaskState& self, MemoryOrder order) {
  if (order.acquires()) self.acquire(self.relaxed_reads);
  if (order.is_seq_cst()) {
    pass_seq_cst_fence(self);
    log_synchronisation(self.task->id, nullptr);
  }
  if (order.releases()) self.release(self.fenced);
}

void release_guard(TaskState& self, std::uintptr_t guard) {
  Location& location = location_at(guard, 1);
  self.release(location.latest.released);
  location.has_value = false;
  // A worker's later runs of a body never see the guard released, and must make the same steps.
  location.is_final = bubble().whole_program && !makes_every_step();
}

}  // namespace reweave::engine::memory

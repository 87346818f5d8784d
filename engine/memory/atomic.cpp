#include "engine/memory/atomic.h"

#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/memory/access.h"
#include "engine/memory/callbacks.h"
#include "engine/memory/findings.h"
#include "engine/memory/location.h"

namespace reweave::engine::memory {
namespace {

void check_not_freed(TaskState& self, const Atomic& atomic) {
  if (!peek_cell(atomic.address).is_freed()) [[likely]]
    return;
  const Record kind = atomic.op == Op::atomic_load ? kAtomicRead : kAtomicWrite;
  report_use_after_free(self, atomic.address,
                        kind | (Record{raw(self.calls.origin(atomic.code))} << kOriginShift));
}

void read_from(TaskState& self, const Location& location, MemoryOrder order) {
  VectorClock& into = order.acquires() ? self.clock : self.relaxed_reads;
  for_each_overlap(location, [&into](const Location& written) { into.join(written.released); });
}

/// An update continues the release sequence that it reads from, and a store ends it. Before C++20, and in C,
/// a relaxed store by the task that began the sequence continues it too. The detector accepts that older
/// rule.
///
/// An update with release order alone gives its own task no order. Beyond the standard, though as on every
/// processor, the task's later release writes pass on what the update read. Lock-free queues count their
/// consumers out of a block in that way, and the last one puts the block on a free list.
void write_to(TaskState& self, Location& location, const Effect& effect) {
  if (!effect.reads && (effect.order.releases() || location.sequence_owner != self.task->id)) {
    location.released.zero();
    location.sequence_owner = TaskId::none;
  }
  if (effect.order.releases()) {
    location.sequence_owner = self.task->id;
    if (effect.reads && !effect.order.acquires()) self.release_reads.join(location.released);
    location.released.join(self.release_reads);
    self.release(location.released);
  } else {
    location.released.join(self.fenced);
  }
}

void remember_value(TaskState& self, Location& location, std::uint64_t value) {
  location.value = value;
  // A plain write must clear `has_value`, so it must not pass for a repeat of an earlier one.
  if (!std::exchange(location.has_value, true)) self.tick();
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

void after_atomic(TaskState& self, const Atomic& atomic, const Effect& effect) {
  Location& location = location_at(atomic.address, atomic.size);
  const bool keeps_order = self.ignores_order == 0;
  if (effect.reads && keeps_order) {
    // Code without hooks has changed it, so nothing is known of who did, or with what order.
    if (location.has_value && location.value != effect.before) [[unlikely]] {
      if (bubble().unfinished > 1) add_trait(trait::kUnmodelledOrder);
      self.acquire_everything();
      location.released.join(self.clock);
    }
    read_from(self, location, effect.order);
    if (atomic.op == Op::compare_exchange && !effect.writes && atomic.size == sizeof(void*))
      self.followed.add(effect.before);
    if (effect.before == 1 && effect.after == 0) {
      (effect.order.acquires() ? self.clock : self.relaxed_reads).join(detector_state().returned_callbacks);
    }
  }
  check_access(self, atomic.address, atomic.size, effect.writes ? kAtomicWrite : kAtomicRead,
               self.calls.origin(atomic.code));
  if (effect.writes && keeps_order) write_to(self, location, effect);
  if (effect.after != effect.before) {
    for_each_overlap(location, [&location](Location& other) { other.has_value &= &other == &location; });
    note_progress();
  }
  remember_value(self, location, effect.after);
}

void fence(TaskState& self, MemoryOrder order, Code code) {
  self.loops.before_idle(*self.task, {Op::fence, nullptr, code}, reinterpret_cast<std::uintptr_t>(code));
  if (order.acquires()) self.acquire(self.relaxed_reads);
  if (order.releases()) self.release(self.fenced);
}

void release_guard(TaskState& self, std::uintptr_t guard) {
  Location& location = location_at(guard, 1);
  self.release(location.released);
  location.has_value = false;
  // A worker's later runs of a body never see the guard released, and must make the same steps.
  location.is_final = bubble().whole_program && !makes_every_step();
}

void watch_atomic(TaskState& self, std::uintptr_t address, std::size_t size, std::uint64_t value) {
  if (!peek_cell(address).is_freed()) remember_value(self, location_at(address, size), value);
}

}  // namespace reweave::engine::memory

// Starts the detector, and passes on to it what the rest of the engine says of tasks and primitives.
#include "engine/memory/detector.h"

#include <link.h>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/memory/access.h"
#include "engine/memory/atomic.h"
#include "engine/memory/heap.h"
#include "engine/memory/hookless_code.h"
#include "engine/memory/location.h"
#include "engine/memory/race_facts.h"
#include "engine/memory/store_buffers.h"
#include "engine/platform/fiber.h"

namespace reweave::engine::memory {
namespace {

VectorClock& clock_in(SyncClock& clock) {
  if (clock.state == nullptr) clock.state = &make_for_run<VectorClock>();
  return *static_cast<VectorClock*>(clock.state);
}

/// The thread-locals of a module that came by dlopen are on the heap, and the fiber's next task gets them.
void forget_thread_locals() {
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
        if (module->dlpi_tls_data == nullptr) return 0;
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS) continue;
          forget_range(reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data), segment.p_memsz);
        }
        return 0;
      },
      nullptr);
}

class Detector final : public Observer {
 public:
  void on_spawn(Task* parent, Task& child) override {
    // The thread control block, with the thread-locals below it, lies above the stack.
    const Fiber& fiber = *child.fiber;
    if (fiber.stack_low != 0) forget_range(fiber.stack_low, fiber.thread + kPage - fiber.stack_low);
    add_task_state(child, parent != nullptr ? static_cast<TaskState*>(parent->memory_state) : nullptr);
    if (parent != nullptr) log_synchronisation(parent->id, &child);
    log_synchronisation(child.id, &child);
  }

  void on_finish(Task& task) override {
    if (task.fiber->stack_low != 0) forget_thread_locals();
    remove_task_state(task);
  }

  /// All that the parent did comes before the child.
  void on_fork() override { reset_shadow(); }

  void on_release(Task& task, SyncClock& clock) override {
    if (task.memory_state == nullptr) return;
    state_of(task).release(clock_in(clock));
    log_synchronisation(task.id, clock.state);
  }

  void on_acquire(Task& task, SyncClock& clock) override {
    if (task.memory_state == nullptr) return;
    if (clock.state != nullptr) state_of(task).acquire(clock_in(clock));
    log_synchronisation(task.id, clock.state);
  }

  void on_lock(Task& task, Object& lock, Access access) override {
    on_acquire(task, lock.order);
    on_use(task, lock.address);
    state_of(task).calls.take_lock(lock.address, access == Access::read,
                                   {task.pending.code, REWEAVE_CALLER_STACK});
  }

  void on_unlock(Task& task, Object& lock, SyncClock& clock) override {
    on_use(task, lock.address);
    state_of(task).calls.drop_lock(lock.address);
    on_release(task, clock);
  }

  /// Uses conflict with building, moving or freeing the primitive, but not with each other.
  void on_use(Task& task, std::uintptr_t address) override {
    // The accesses of a library without hooks are not checked.
    if (is_without_hooks(task.pending.code) && !peek_cell(address).is_freed()) return;
    TaskState& self = state_of(task);
    check_access(self, address, 1, kAtomicRead,
                 self.calls.origin(CallFrame{task.pending.code, REWEAVE_CALLER_STACK}));
  }

  void on_guard_release(Task& task, const void* guard) override {
    release_guard(state_of(task), reinterpret_cast<std::uintptr_t>(guard));
  }

  void on_compare(Task& task, const std::uint32_t* word) override {
    declare_overlaps(task, {Op::atomic_load, reinterpret_cast<std::uintptr_t>(word), sizeof *word}, nullptr);
    const auto address = reinterpret_cast<std::uintptr_t>(word);
    if (!peek_cell(address).is_freed()) location_at(address, sizeof *word).is_atomic = true;
  }

  void on_transfer(Task& task, Code code, const void* bytes, std::size_t size, Access access) override {
    if (task.memory_state == nullptr || size > kMaxShadowedBytes) return;
    TaskState& self = state_of(task);
    if (self.calls.call_in_progress(REWEAVE_CALLER_STACK) != code) return;
    check_access(self, reinterpret_cast<std::uintptr_t>(bytes), size, access == Access::read ? kRead : kWrite,
                 self.calls.origin(code));
  }

  void on_barrier(Task& task, bool is_on_all_processors) override {
    if (task.memory_state != nullptr) state_of(task).see_all_stores();
    if (is_on_all_processors) detector_state().visible_to_all = detector_state().stores;
  }

  void on_settle(Task& task) override { state_of(task).acquire_everything(); }
};

}  // namespace

void start_detector() {
  if (worker.detector.if_made() == nullptr) return;
  const Uncontrolled uncontrolled;
  DetectorState& state = *this_run().detector;
  state.has_racy_code = knows_any(RaceFact::racy);
  state.keeps_callers = lane().order.detailed || knows_any(RaceFact::suppressed);
  state.keeps_allocations = lane().order.detailed || knows_any(RaceFact::follows_pointers);
  state.has_weak_memory = !settings().without.has(Variation::weak_memory);
  state.explains_weak_memory = state.has_weak_memory && lane().order.detailed;
  state.awaits_deciding = knows_any(RaceFact::deciding);
  if (detector_cache().has_own_malloc) add_note(NoteKind::remark, Topic::own_malloc);
  empty_quarantine();
  reset_shadow();
  if (worker.observer == nullptr) worker.observer = new (allocate_lasting(sizeof(Detector))) Detector;
}

}  // namespace reweave::engine::memory

// Wakes the detector, and passes on to it what the rest of the engine says of tasks and primitives.
#include "engine/memory/detector.h"

#include <link.h>

#include <atomic>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/memory/abseil.h"
#include "engine/memory/access.h"
#include "engine/memory/atomic.h"
#include "engine/memory/callbacks.h"
#include "engine/memory/findings.h"
#include "engine/memory/heap.h"
#include "engine/memory/libstdcxx.h"
#include "engine/memory/location.h"
#include "engine/memory/race_facts.h"
#include "engine/platform/fiber.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

constinit std::atomic<bool> has_hooked_module = false;

VectorClock& clock_in(SyncClock& clock) {
  if (clock.state == nullptr) clock.state = &make_for_run<VectorClock>();
  return *static_cast<VectorClock*>(clock.state);
}

/// What came before the exit handlers were registered.
constinit VectorClock registrations;

void acquire_registrations(void* /*unused*/) {
  if (Actor* actor = current_actor()) actor->acquire(registrations);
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

/// Does nothing unless a module has been loaded since the last call.
void meet_modules() {
  static constinit unsigned long long loads_seen = 0;
  bool is_first = true;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* first) {
        if (std::exchange(*static_cast<bool*>(first), false)) {
          if (std::exchange(loads_seen, module->dlpi_adds) == module->dlpi_adds) return 1;
          forget_modules();
        }
        note_if_without_hooks(*module);
        annotate_abseil(*module);
        return 0;
      },
      &is_first);
}

class Detector final : public Observer {
 public:
  void on_spawn(Task* parent, Task& child) override {
    // The thread control block, with the thread-locals below it, lies above the stack.
    const Fiber& fiber = *child.fiber;
    if (fiber.stack_low != 0) forget_range(fiber.stack_low, fiber.thread + kPage - fiber.stack_low);
    add_actor(child, parent != nullptr ? static_cast<Actor*>(parent->memory_state) : nullptr);
  }

  void on_finish(Task& task) override {
    if (task.fiber->stack_low != 0) forget_thread_locals();
    remove_actor(task);
  }

  void on_release(Task& task, SyncClock& clock) override {
    if (task.memory_state != nullptr) actor_of(task).release(clock_in(clock));
  }

  void on_acquire(Task& task, SyncClock& clock) override {
    if (task.memory_state != nullptr && clock.state != nullptr) actor_of(task).acquire(clock_in(clock));
  }

  void on_lock(Task& task, Object& lock, Access access) override {
    on_acquire(task, lock.order);
    on_use(task, lock.address);
    actor_of(task).calls.take_lock(lock.address, access == Access::read,
                                   {task.pending.code, REWEAVE_CALLER_STACK});
  }

  void on_unlock(Task& task, Object& lock, SyncClock& clock) override {
    on_use(task, lock.address);
    actor_of(task).calls.drop_lock(lock.address);
    on_release(task, clock);
  }

  /// Uses conflict with building, moving or freeing the primitive, but not with each other.
  void on_use(Task& task, std::uintptr_t address) override {
    // A library without hooks may keep the primitive alive with atomics that are not seen.
    if (is_without_hooks(task.pending.code) && !peek_cell(address).is_freed()) return;
    Actor& actor = actor_of(task);
    check_access(actor, address, 1, kAtomicRead,
                 actor.calls.origin(CallFrame{task.pending.code, REWEAVE_CALLER_STACK}));
  }

  void on_guard_release(Task& task, const void* guard) override {
    release_guard(actor_of(task), reinterpret_cast<std::uintptr_t>(guard));
  }

  void on_compare(Task& task, const std::uint32_t* word) override {
    declare_overlaps(task, {Op::atomic_load, reinterpret_cast<std::uintptr_t>(word), sizeof *word}, nullptr);
  }

  void on_transfer(Task& task, Code code, const void* bytes, std::size_t size, Access access) override {
    if (task.memory_state == nullptr || size > kMaxShadowedBytes) return;
    Actor& actor = actor_of(task);
    if (actor.calls.call_in_progress(REWEAVE_CALLER_STACK) != code) return;
    check_access(actor, reinterpret_cast<std::uintptr_t>(bytes), size,
                 access == Access::read ? kRead : kWrite, actor.calls.origin(code));
  }

  void on_settle(Task& task) override { actor_of(task).acquire_everything(); }
};
constinit Detector detector;

void start_detector() {
  if (!has_hooked_module) return;
  const Uncontrolled uncontrolled;
  meet_libstdcxx();
  reset_heap();
  reset_shadow();
  pool = {};
  registrations = returned_callbacks = {};
  reset_locations();
  reset_actors();
  reset_origins(lane().order.detailed || knows_any(RaceFact::suppressed));
  reset_accesses();
  reset_findings();
  worker.observer = &detector;
}
REWEAVE_HOOK(run_start, start_detector);

/// Spares each forked worker from doing it.
void prepare_detector() {
  if (!has_hooked_module) return;
  meet_libstdcxx();
  meet_modules();
}
REWEAVE_HOOK(factory_start, prepare_detector);

}  // namespace

/// An exit handler, such as a static variable's destructor, comes after the call that registered it.
REWEAVE_INTERPOSER int register_at_exit(void (*handler)(void*), void* argument,
                                        void* module) asm("__cxa_atexit");
int register_at_exit(void (*handler)(void*), void* argument, void* module) {
  const auto real =
      REAL_FOUND_BY(reweave::engine::memory::register_at_exit, dlsym(RTLD_NEXT, "__cxa_atexit"));
  const int result = real(handler, argument, module);
  if (Actor* actor = actor_if_awake()) {
    actor->release(registrations);
    // Handlers run in reverse order.
    real(acquire_registrations, nullptr, module);
  }
  return result;
}

/// Each module with hooks calls this from a constructor: before the first run, or in the middle of one. No
/// access has been seen until then, so the order that the tasks had among them does not matter.
REWEAVE_INTERPOSER void __tsan_init() {
  has_hooked_module = true;
  if (current_task() == nullptr) return;
  meet_modules();
  if (worker.observer != nullptr) return;
  start_detector();
  for (Task* task : bubble().tasks) {
    if (task != nullptr) add_actor(*task, nullptr);
  }
}

}  // namespace reweave::engine::memory

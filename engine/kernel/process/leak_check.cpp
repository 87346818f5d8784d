#include "engine/kernel/process/leak_check.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/platform/stack.h"
#include "engine/platform/thread_block.h"

extern "C" {
[[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t bytes);
[[gnu::weak]] void* __asan_get_current_fake_stack();
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);
}

namespace reweave::engine {
namespace {

/// Between the engine's memory and the stacks. LeakSanitizer searches only the part that is mapped.
constexpr std::uintptr_t kRootsAddress = kArenaAddress + kArenaBytes;
constexpr std::size_t kRootsBytes = kStacksAddress - kRootsAddress - (std::size_t{1} << 30);
constexpr std::size_t kRootsChunkBytes = std::size_t{64} << 10;

/// The registers of a parked task lie in the frames of the switch, below where it announced its step.
constexpr std::size_t kSwitchBytes = 1024;

using Words = std::span<void* const>;

Words words_between(std::uintptr_t begin, std::uintptr_t end) {
  return {reinterpret_cast<void* const*>(begin / sizeof(void*) * sizeof(void*)),
          reinterpret_cast<void* const*>(end / sizeof(void*) * sizeof(void*))};
}

class Roots {
 public:
  Roots() { raw_syscall(SYS_munmap, kRootsAddress, kRootsBytes); }

  /// A word at a time, since AddressSanitizer's memcpy would object to the red zones of a stack.
  void add(void* word) {
    if (word == nullptr) return;
    if (next_ % kRootsChunkBytes == 0) {
      raw_syscall(SYS_mmap, next_, kRootsChunkBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
    *reinterpret_cast<void**>(std::exchange(next_, next_ + sizeof word)) = word;
  }

  void add(Words words) {
    for (void* word : words) add(word);
  }

 private:
  std::uintptr_t next_ = kRootsAddress;
};

/// To catch a use after return, AddressSanitizer moves locals to frames of its own, to which the stack
/// points.
void add_moved_locals(Roots& roots, Fiber& fiber, Words stack) {
  void* const fake_stack = __asan_get_current_fake_stack != nullptr
                               ? call_as_thread(fiber, __asan_get_current_fake_stack)
                               : nullptr;
  if (fake_stack == nullptr) return;
  for (void* word : stack) {
    void* begin = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(fake_stack, word, &begin, &end) != nullptr)
      roots.add(Words(static_cast<void**>(begin), static_cast<void**>(end)));
  }
}

void add_thread(Roots& roots, Fiber& fiber, std::uintptr_t position) {
  const StackRange stack = mapped_stack(fiber);
  // If the program has switched stacks itself, all of this one may be in use.
  const Words frames = words_between(stack.holds(position) ? position : stack.low, stack.top());
  roots.add(frames);
  add_moved_locals(roots, fiber, frames);
  roots.add(thread_locals_of(fiber.thread));
}

}  // namespace

void prepare_leak_checks() {
  if (__lsan_register_root_region == nullptr) return;
  __lsan_register_root_region(reinterpret_cast<const void*>(kRootsAddress), kRootsBytes);
  // For a check that comes after the run's end, when nothing is trapped any more.
  on_exit([](int /*status*/, void* /*data*/) { gather_leak_roots(); }, nullptr);
  // Without traps the tracer starts unseen, so all that lies on any stack must count.
  if (!worker.can_trap)
    __lsan_register_root_region(reinterpret_cast<const void*>(kStacksAddress), kRootsBytes);
}

bool starts_leak_tracer(long flags) {
  constexpr long kTracer = CLONE_VM | CLONE_UNTRACED;
  return __lsan_register_root_region != nullptr &&
         (flags & (kTracer | CLONE_THREAD | CLONE_VFORK)) == kTracer;
}

void gather_leak_roots() {
  if (__lsan_register_root_region == nullptr) return;
  const Uncontrolled uncontrolled;
  Roots roots;
  Fiber* own = &host_fiber();
  roots.add(thread_locals_of(engine_thread_block()));
  for (Fiber* fiber : all_fibers()) {
    if (pthread_equal(fiber->thread, pthread_self()) != 0) own = fiber;
    // glibc frees what it keeps for a thread only when a real one ends.
    roots.add(control_block_of(fiber->thread));
    roots.add(glibc_locals_of(fiber->thread));
  }
  add_thread(roots, *own, stack_position());
  if (own != &host_fiber()) roots.add(thread_locals_of(host_fiber().thread));
  for (Task* task : bubble().tasks) {
    if (task == nullptr || !is_local(*task)) continue;
    roots.add(task->argument);
    if (task->fiber != own) add_thread(roots, *task->fiber, task->stack_pointer - kSwitchBytes);
  }
  for (const Task* task = this_process().unclaimed.front(); task != nullptr; task = task->next)
    roots.add(task->result);
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    roots.add(*variable);
}

void await_leak_tracer(Task& task, pid_t tracer) {
  other_processes().leak_tracer = tracer;
  other_processes().leak_checker = &task;
  this_task = nullptr;
}

std::optional<long> serve_during_leak_check(long number, const CallWords& words) {
  OtherProcesses& others = other_processes();
  if (others.leak_checker == nullptr) return std::nullopt;
  if (number == SYS_rt_sigprocmask) return change_mask(thread_state(*others.leak_checker).blocked, words);
  ++lane().heartbeat;
  const long result = pass_to_kernel(number, words);
  if (number == SYS_wait4 && result == others.leak_tracer)
    this_task = std::exchange(others.leak_checker, nullptr);
  return result;
}

}  // namespace reweave::engine

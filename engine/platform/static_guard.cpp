#include "engine/platform/static_guard.h"

#include <linux/futex.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdlib>

namespace reweave::engine {
namespace {

// The bits are libstdc++'s, because a module with its own copy of that may share a guard with one that has
// none.
constexpr std::uint32_t kGuardReleased = 1;
constexpr std::uint32_t kGuardPending = 1 << 8;
constexpr std::uint32_t kGuardAwaited = 1 << 16;

std::atomic_ref<std::uint32_t> state_of_guard(__cxxabiv1::__guard* guard) {
  return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(guard));
}

/// The futex calls pass the interposer, so that a task can wait for a thread outside the bubble.
void end_initialiser(__cxxabiv1::__guard* guard, std::uint32_t state) {
  if ((state_of_guard(guard).exchange(state) & kGuardAwaited) != 0)
    syscall(SYS_futex, guard, FUTEX_WAKE, INT_MAX);
}

}  // namespace

bool acquire_guard(__cxxabiv1::__guard* guard) {
  for (;;) {
    std::uint32_t state = 0;
    if (state_of_guard(guard).compare_exchange_strong(state, kGuardPending)) return true;
    if ((state & kGuardReleased) != 0) return false;
    if (__libc_single_threaded != 0) std::abort();  // The initialiser has come back to its own variable.
    if (state_of_guard(guard).compare_exchange_strong(state, state | kGuardAwaited))
      syscall(SYS_futex, guard, FUTEX_WAIT, state | kGuardAwaited, nullptr);
  }
}

void release_guard(__cxxabiv1::__guard* guard) { end_initialiser(guard, kGuardReleased); }

void abort_guard(__cxxabiv1::__guard* guard) { end_initialiser(guard, 0); }

}  // namespace reweave::engine

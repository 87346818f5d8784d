// Fibers that each look like a thread of their own. This folder alone knows how.
//
// Each fiber has a real thread control block, so `thread_local`, errno, exceptions in flight and pthread_self
// all just work. Fibers are never destroyed: one whose task has finished waits in a pool.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include "engine/base/text.h"
#include "engine/platform/floating_point.h"

namespace reweave::engine {

struct Fiber {
  void* context = nullptr;
  pthread_t thread = 0;  ///< The address of its thread control block.
  /// Called when the fiber is first switched to, and again whenever it returns, with fresh thread-locals.
  void (*entry)(Fiber&) = nullptr;
  void* owner = nullptr;               ///< For the fiber's user. It stays set in the pool.
  std::uint32_t owner_epoch = 0;       ///< Likewise.
  const void* module_table = nullptr;  ///< glibc's DTV, as it was at first. Only for prefetching.
  /// Where its frames can lie: see stack.h. The host has only `stack_high`.
  std::uintptr_t stack_low = 0;
  std::uintptr_t stack_high = 0;
  std::size_t stack_bytes = 0;  ///< As requested.
  std::uintptr_t stack_end = 0;
  std::uintptr_t stack_limit = 0;
  std::uintptr_t stack_mapped = 0;  ///< The lowest address that is.
  std::uintptr_t second_stack = 0;
  FloatEnvironment first_float_environment;  ///< For the fiber's user to set, each time that it takes one.
};

/// Call once, on the thread that will run the bubble or be forked to do so. Returns what is wrong, if
/// anything.
std::optional<Text> start_fibers();

/// The thread that called start_fibers.
Fiber& host_fiber();

/// All but the host's.
std::span<Fiber* const> all_fibers();

/// The thread control block that holds Boost's own state.
pthread_t engine_thread_block();

/// Calls `function` with the thread-locals of `fiber`.
void* call_as_thread(const Fiber& fiber, void* (*function)());

/// The stack size of a thread with default attributes. A `stack_bytes` of 0 stands for it.
std::size_t default_stack_bytes();

/// Null if the pool has no fiber of that size.
Fiber* take_spare_fiber(std::size_t stack_bytes);

/// Starts and ends a real thread, or several to stock the pool. Null if the system refuses.
Fiber* make_fiber(std::size_t stack_bytes);

/// The fiber may still be running, provided that it only switches away and then returns from its entry.
void recycle_fiber(Fiber& fiber);

/// With more fibers than this in use, the next to run has probably left the processor's caches.
inline constexpr std::uint32_t kFibersInCache = 64;

/// Starts loading what a switch to `fiber` will touch.
void prefetch_fiber(const Fiber& fiber);

void switch_fiber(Fiber& from, Fiber& to);

/// AddressSanitizer and LeakSanitizer keep state for each thread that cannot be reset.
/// Call this before start_fibers to use each fiber once only, and to have `before` and `after` called around
/// each switch.
struct SwitchHooks {
  void (*before)(Fiber& from, Fiber& to) = nullptr;
  void (*after)(Fiber& resumed) = nullptr;
};
void use_fibers_once(const SwitchHooks& hooks);

/// Whether that has been called. A sanitizer expects a thread to stay on its own stack.
bool has_sanitized_fibers();

/// Sets the hooks alone, at any time. Returns those that they replace, for them to call.
SwitchHooks watch_switches(const SwitchHooks& hooks);

/// Another thread's copy of an initial-exec `thread_local`.
template <class T>
T& variable_of(pthread_t thread, T& own) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(&own) - reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  return *reinterpret_cast<T*>(thread + offset);
}

}  // namespace reweave::engine

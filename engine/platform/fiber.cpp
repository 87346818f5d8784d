// The scheduler has decided before Boost is entered, so Boost's own scheduler never runs: each switch resumes
// a context directly.
//
// Boost keeps the active context in a `thread_local`, and each fiber has thread-locals of its own. Loading a
// thread control block is the dearest part of a switch, so rather than load a common one for Boost, a fiber
// puts its own context in its own copy of that variable while it switches away. The variable is found once,
// by its value, under a block that is set aside. That also keeps Boost's thread-local scheduler from being
// destroyed at exit, which would wait for the parked fibers for ever. This Boost is the engine's own: a
// program that uses Boost.Fiber has another.
#include "engine/platform/fiber.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <malloc.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <boost/fiber/context.hpp>
#include <boost/version.hpp>
#include <ranges>
#include <utility>

#include "engine/base/arena.h"
#include "engine/base/containers.h"
#include "engine/platform/glibc_checks.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/stack.h"
#include "engine/platform/thread_block.h"
#include "engine/platform/thread_block_room.h"
#include "engine/protocol/ids.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kPage = 4096;
/// Of a stack, for the thread-locals of the engine and Boost, and for Boost's context.
constexpr std::size_t kOverheadBytes = 1024;
/// AddressSanitizer gives each thread at least this, and its interceptors make the engine's calls deeper.
constexpr std::size_t kSanitizerBytes = 32 * kPage;

/// A program that has needed many fibers is given a few more at a time.
constexpr std::size_t kFibersPerExtra = 8;
constexpr std::size_t kMostAtOnce = 128;

/// Stacks are whole pages, so their tops would all compete for the same few cache sets. Each is shifted by a
/// multiple of this, which is the alignment that Boost gives its context.
constexpr std::size_t kShiftBytes = kStackShiftBytes;

struct Pool {
  std::size_t stack_bytes;
  std::size_t made;
  LastingVector<Fiber*> spare;
};

constinit Fiber host;
constinit std::uintptr_t active_offset = 0;  ///< Of Boost's variable, from the thread control block.
constinit bool can_write_base = false;
constinit std::size_t default_bytes = 0;
constinit pthread_t set_aside_thread = 0;
constinit LastingVector<Fiber*> fibers_made;
constinit LastingVector<Pool> pools;
constinit SwitchHooks switch_hooks;
constinit bool single_use = false;

[[gnu::always_inline]] inline void load_thread_block(pthread_t thread) {
  if (can_write_base) [[likely]] {
    asm volatile("wrfsbase %0" : : "r"(thread) : "memory");
  } else {
    raw_syscall(SYS_arch_prctl, ARCH_SET_FS, thread);
  }
}

struct GivenStack {
  boost::context::stack_context stack;
  [[nodiscard]] boost::context::stack_context allocate() const { return stack; }
  void deallocate(boost::context::stack_context& /*stack*/) const {}
};

[[noreturn]] void serve_tasks(Fiber* fiber) {
  load_thread_block(fiber->thread);
  if (switch_hooks.after != nullptr) switch_hooks.after(*fiber);
  if (!single_use) find_thread_locals();
  for (;;) {
    set_float_environment(fiber->first_float_environment);
    fiber->entry(*fiber);
    reset_thread_locals();
  }
}

Pool& pool_for(std::size_t stack_bytes) {
  if (stack_bytes == 0) stack_bytes = default_bytes;
  for (Pool& pool : pools) {
    if (pool.stack_bytes == stack_bytes) return pool;
  }
  pools.push({stack_bytes, 0, {}});
  return pools.back();
}

/// Maps a stack with ample room for its control block. Its `bytes` are 0 if the system refuses.
ThreadBlock map_block(std::size_t stack_bytes, std::size_t shift) {
  const std::size_t bytes =
      (stack_bytes + (single_use ? kSanitizerBytes : 0) + thread_block_bytes() + kPage - 1) / kPage * kPage;
  const std::uintptr_t low = map_stack(bytes);
  return {low, low != 0 ? bytes - shift : 0};
}

Fiber& fiber_on(const ThreadBlock& block, std::size_t stack_bytes) {
  Fiber& fiber = *new (allocate_lasting(sizeof(Fiber)))
                     Fiber{.thread = block.thread,
                           .module_table = reinterpret_cast<const void* const*>(block.thread)[1],
                           .stack_low = block.stack - kStackReserveBytes,
                           .stack_high = block.stack_top,
                           .stack_bytes = stack_bytes,
                           .stack_end = block.stack + block.bytes,
                           .stack_limit = block.stack,
                           .stack_mapped = block.stack};
  // As in glibc, the control block and the thread-locals count towards the size.
  if (!single_use)
    fiber.stack_limit = std::min(fiber.stack_end - stack_bytes - kOverheadBytes, fiber.stack_high - kPage);
  shrink_stack(fiber);
  fibers_made.push(&fiber);
  GivenStack given;
  given.stack.sp = reinterpret_cast<void*>(fiber.stack_high);
  given.stack.size = fiber.stack_high - fiber.stack_low;
  fiber.context = boost::fibers::make_worker_context(boost::fibers::launch::post, given, [&fiber] {
                    serve_tasks(&fiber);
                  }).detach();
  return fiber;
}

/// A block lies at the top of the given stack, and begins with its own address and then its table of modules.
bool has_expected_layout(const ThreadBlock& block) {
  const auto* const words = reinterpret_cast<const std::uintptr_t*>(block.thread);
  const auto has_room = [](pthread_t thread) {
    return std::ranges::all_of(std::span(reinterpret_cast<const char*>(thread + kRoomOffset), kRoomBytes),
                               [](char byte) { return byte == 0; });
  };
  return block.stack < block.stack_top && block.stack_top < block.thread &&
         block.thread + kRoomOffset + kRoomBytes <= block.stack + block.bytes && words[0] == block.thread &&
         words[1] != 0 && has_room(block.thread) && has_room(pthread_self()) &&
         pthread_self() == reinterpret_cast<pthread_t>(__builtin_thread_pointer());
}

bool find_active_variable(const ThreadBlock& block) {
  const std::span words(reinterpret_cast<void**>(block.stack_top),
                        reinterpret_cast<void**>(block.thread + kRoomOffset + kRoomBytes));
  if (std::ranges::count(words, host.context) != 1) return false;
  active_offset = reinterpret_cast<std::uintptr_t>(&*std::ranges::find(words, host.context)) - block.thread;
  return true;
}

}  // namespace

std::optional<Text> start_fibers() {
  can_write_base = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
  mallopt(M_ARENA_MAX, 1);  // Only one task runs at a time. NOLINT(concurrency-mt-unsafe)
  pthread_attr_t defaults;
  pthread_getattr_default_np(&defaults);
  pthread_attr_getstacksize(&defaults, &default_bytes);
  pthread_attr_destroy(&defaults);

  if (!measure_thread_blocks()) return unsupported_glibc("thread control blocks");
  ThreadBlock set_aside = map_block(16 * kPage, 0);
  if (set_aside.bytes != 0) borrow_thread_blocks({&set_aside, 1});
  if (set_aside.thread == 0) return Text("the system refused a thread or a mapping for the engine");
  if (!has_expected_layout(set_aside)) return unsupported_glibc("thread control blocks");
  set_aside_thread = set_aside.thread;
  host.thread = pthread_self();
  host.stack_high = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  load_thread_block(set_aside.thread);
  host.context = boost::fibers::context::active();
  load_thread_block(host.thread);
  if (find_active_variable(set_aside)) return std::nullopt;
  return Text("Boost ", BOOST_LIB_VERSION, " is not supported: its fibers do not work as reweave expects");
}

Fiber& host_fiber() { return host; }

std::span<Fiber* const> all_fibers() { return {fibers_made.begin(), fibers_made.end()}; }

pthread_t engine_thread_block() { return set_aside_thread; }

void* call_as_thread(const Fiber& fiber, void* (*function)()) {
  const pthread_t own = pthread_self();
  load_thread_block(fiber.thread);
  void* const result = function();
  load_thread_block(own);
  return result;
}

std::size_t default_stack_bytes() { return default_bytes; }

Fiber* take_spare_fiber(std::size_t stack_bytes) {
  LastingVector<Fiber*>& spare = pool_for(stack_bytes).spare;
  if (spare.empty()) return nullptr;
  Fiber* fiber = spare.pop();
  if (fiber->stack_mapped + kPage <= fiber->stack_limit) [[unlikely]]
    shrink_stack(*fiber);
  if (spare.size() > kFibersInCache) [[unlikely]] {
    __builtin_prefetch(spare[spare.size() - 4]);
    prefetch_fiber(*spare[spare.size() - 2]);
  }
  return fiber;
}

Fiber* make_fiber(std::size_t stack_bytes) {
  Pool& pool = pool_for(stack_bytes);
  std::array<ThreadBlock, kMostAtOnce> room;
  const std::size_t wanted = std::min(1 + pool.made / kFibersPerExtra, kMostAtOnce);
  std::size_t count = 0;
  for (; count < wanted; ++count) {
    room[count] = map_block(pool.stack_bytes, pool.made++ * kShiftBytes % kPage);
    if (room[count].bytes == 0) break;
  }
  const std::span blocks(room.data(), count);
  borrow_thread_blocks(blocks);
  for (const ThreadBlock& block : blocks | std::views::reverse) {
    if (block.thread != 0) pool.spare.push(&fiber_on(block, pool.stack_bytes));
  }
  return pool.spare.empty() ? nullptr : pool.spare.pop();
}

void recycle_fiber(Fiber& fiber) {
  if (!single_use && &fiber != &host) pool_for(fiber.stack_bytes).spare.push(&fiber);
}

void prefetch_fiber(const Fiber& fiber) {
  constexpr std::uintptr_t kLine = 64;
  constexpr std::uintptr_t kShallowStackBytes = 23 * kLine;  // Enough for a task that went straight to sleep.
  constexpr std::uintptr_t kFirstLocalsBytes = 5 * kLine;
  const auto fetch = [](std::uintptr_t begin, std::uintptr_t end) {
    for (; begin < end; begin += kLine) __builtin_prefetch(reinterpret_cast<const void*>(begin), 1);
  };
  const auto context = reinterpret_cast<std::uintptr_t>(fiber.context);
  const auto owner = reinterpret_cast<std::uintptr_t>(fiber.owner);
  fetch(context - kShallowStackBytes, context + sizeof(boost::fibers::context));
  fetch(fiber.thread - kFirstLocalsBytes, fiber.thread + kLine);
  fetch(owner, owner + 7 * kLine);
  const auto table = reinterpret_cast<std::uintptr_t>(fiber.module_table);
  fetch(table, table + 2 * kLine);
}

void switch_fiber(Fiber& from, Fiber& to) {
  if (switch_hooks.before != nullptr) [[unlikely]]
    switch_hooks.before(from, to);
  *reinterpret_cast<void**>(from.thread + active_offset) = from.context;
  // Boost keeps the rest of the floating-point environment. These flags are clear across a switch.
  const std::uint16_t x87_flags = x87_exception_flags();
  if (x87_flags != 0) [[unlikely]]
    set_x87_exception_flags(0);
  static_cast<boost::fibers::context*>(to.context)->resume();
  if (x87_flags != 0) [[unlikely]]
    set_x87_exception_flags(x87_flags);
  load_thread_block(from.thread);
  if (switch_hooks.after != nullptr) [[unlikely]]
    switch_hooks.after(from);
}

SwitchHooks watch_switches(const SwitchHooks& hooks) { return std::exchange(switch_hooks, hooks); }

void use_fibers_once(const SwitchHooks& hooks) {
  single_use = true;
  switch_hooks = hooks;
}

bool has_sanitized_fibers() { return single_use; }

}  // namespace reweave::engine

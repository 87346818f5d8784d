// The scheduler has decided before Boost is entered, so Boost's own scheduler never runs: each switch resumes
// a context directly. Boost keeps the active context in a `thread_local`, so every call into it is made under
// one thread control block that is set aside for it. That also keeps its thread-local scheduler from being
// destroyed at exit, which would wait for the parked fibers for ever.
#include "engine/fiber/fiber.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <boost/fiber/context.hpp>

#include "engine/core/arena.h"
#include "engine/core/raw_syscall.h"
#include "engine/fiber/thread_block.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kPage = 4096;
/// Wider than a thread's one page, since a large frame can step over that.
constexpr std::size_t kGuardBytes = 16 * kPage;
/// For the engine's own frames, which a real thread would not have.
constexpr std::size_t kEngineBytes = 8 * kPage;

struct Pool {
  std::size_t stack_bytes;
  Fiber* spare;
};

constinit Fiber host;
constinit pthread_t boost_thread = 0;
constinit bool can_write_base = false;
constinit std::size_t default_bytes = 0;
constinit std::uintptr_t next_stack = kStacksAddress;
constinit Array<Pool> pools;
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
    fiber->entry(*fiber);
    reset_thread_locals();
  }
}

Pool& pool_for(std::size_t stack_bytes) {
  if (stack_bytes == 0) stack_bytes = default_bytes;
  for (Pool& pool : pools) {
    if (pool.stack_bytes == stack_bytes) return pool;
  }
  pools.push({stack_bytes, nullptr});
  return pools.back();
}

/// Maps a stack above a guard, and gives it a thread control block.
bool make_stack(Fiber& fiber) {
  const std::size_t bytes =
      (fiber.stack_bytes + kEngineBytes + thread_block_bytes() + kPage - 1) / kPage * kPage;
  fiber.stack_low = next_stack + kGuardBytes;
  if (raw_syscall(SYS_mmap, fiber.stack_low, bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_FIXED_NOREPLACE, -1, 0) < 0) {
    return false;
  }
  // The guard is the gap below: the kernel places nothing of its own accord in this part of the address
  // space.
  next_stack = fiber.stack_low + bytes;
  const ThreadBlock block = borrow_thread_block(fiber.stack_low, bytes);
  fiber.thread = block.thread;
  fiber.stack_high = block.stack_top;
  return block.thread != 0;
}

}  // namespace

const char* start_fibers() {
  can_write_base = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
  mallopt(M_ARENA_MAX, 1);  // Only one task runs at a time. NOLINT(concurrency-mt-unsafe)
  pthread_attr_t defaults;
  pthread_getattr_default_np(&defaults);
  pthread_attr_getstacksize(&defaults, &default_bytes);
  pthread_attr_destroy(&defaults);

  Fiber set_aside{.stack_bytes = 16 * kPage};
  if (!make_stack(set_aside)) return "the system refused a thread or a mapping for the engine";
  boost_thread = set_aside.thread;
  host.thread = pthread_self();
  host.stack_high = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  load_thread_block(boost_thread);
  host.context = boost::fibers::context::active();
  load_thread_block(host.thread);
  return nullptr;
}

Fiber& host_fiber() { return host; }

std::size_t default_stack_bytes() { return default_bytes; }

Fiber* take_spare_fiber(std::size_t stack_bytes) {
  Pool& pool = pool_for(stack_bytes);
  return pool.spare == nullptr ? nullptr : std::exchange(pool.spare, pool.spare->next_spare);
}

Fiber* make_fiber(std::size_t stack_bytes) {
  Fiber& fiber =
      *new (allocate_lasting(sizeof(Fiber))) Fiber{.stack_bytes = pool_for(stack_bytes).stack_bytes};
  if (!make_stack(fiber)) return nullptr;
  GivenStack given;
  given.stack.sp = reinterpret_cast<void*>(fiber.stack_high);
  given.stack.size = fiber.stack_high - fiber.stack_low;
  fiber.context = boost::fibers::make_worker_context(boost::fibers::launch::post, given, [&fiber] {
                    serve_tasks(&fiber);
                  }).detach();
  return &fiber;
}

void recycle_fiber(Fiber& fiber) {
  if (single_use || &fiber == &host) return;
  fiber.next_spare = std::exchange(pool_for(fiber.stack_bytes).spare, &fiber);
}

void switch_fiber(Fiber& from, Fiber& to) {
  if (switch_hooks.before != nullptr) [[unlikely]]
    switch_hooks.before(from, to);
  load_thread_block(boost_thread);
  static_cast<boost::fibers::context*>(to.context)->resume();
  load_thread_block(from.thread);
  if (switch_hooks.after != nullptr) [[unlikely]]
    switch_hooks.after(from);
}

SwitchHooks watch_switches(const SwitchHooks& hooks) { return std::exchange(switch_hooks, hooks); }

void use_fibers_once(const SwitchHooks& hooks) {
  single_use = true;
  switch_hooks = hooks;
}

}  // namespace reweave::engine

// Lets the outer parts of the engine act at moments in a worker's life, without the core knowing of them.
// The list is put together by the linker, since the engine may start before its constructors have run.
#pragma once

#include <cstdint>

namespace reweave::engine {

enum class Moment : std::uint8_t {
  factory_start,  ///< Once, before any worker is forked. The arena exists; the lane does not.
  worker_start,   ///< In each worker, before its first run.
  run_start,      ///< The trace is empty and no task exists yet.
  run_end,        ///< Unless the worker was killed. The trace can still be written.
  fork_child,     ///< In a process that a task forked. It has left the bubble.
};

struct alignas(16) Hook {
  Moment moment;
  void (*action)();
};

/// As in `REWEAVE_HOOK(run_start, forget_descriptors);` at namespace scope. Hooks run in no stated order.
#define REWEAVE_HOOK(moment, action)                                                             \
  [[gnu::used, gnu::section("reweave_hooks")]] constinit ::reweave::engine::Hook action##_hook { \
    ::reweave::engine::Moment::moment, action                                                    \
  }

void run_hooks(Moment moment);

}  // namespace reweave::engine

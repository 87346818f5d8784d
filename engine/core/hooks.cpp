#include "engine/core/hooks.h"

#include "engine/core/task.h"

// The linker defines these around a section whose name is an identifier.
[[gnu::weak,
  gnu::visibility("hidden")]] extern const reweave::engine::Hook kFirstHook asm("__start_reweave_hooks");
[[gnu::weak,
  gnu::visibility("hidden")]] extern const reweave::engine::Hook kHooksEnd asm("__stop_reweave_hooks");

namespace reweave::engine {

void run_hooks(Moment moment) {
  const Hook* hook = &kFirstHook;
  asm("" : "+r"(hook));  // Or the compiler takes it for a pointer to one hook.
  for (; hook < &kHooksEnd; ++hook) {
    if (hook->moment == moment) hook->action();
  }
}

}  // namespace reweave::engine

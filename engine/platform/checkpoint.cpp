#include "engine/platform/checkpoint.h"

#include <asm/prctl.h>

#include "engine/platform/raw_syscall.h"
#include "engine/platform/stack.h"

namespace reweave::engine {

/// The compiler's own jump calls nothing in glibc, which sanitizers and fortified builds would check.
[[gnu::noinline]] bool set_checkpoint(Checkpoint& checkpoint, void (*action)(), std::uintptr_t top) {
  checkpoint.thread = reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  checkpoint.float_environment = float_environment();
  if (__builtin_setjmp(checkpoint.frame.data()) != 0) return true;
  run_on_stack(top, action);
  return false;
}

void use_thread_of(const Checkpoint& checkpoint) {
  if (checkpoint.thread != reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()))
    raw_syscall(SYS_arch_prctl, ARCH_SET_FS, checkpoint.thread);
}

[[gnu::noinline]] void resume_checkpoint(Checkpoint& checkpoint) {
  set_float_environment(checkpoint.float_environment);
  __builtin_longjmp(checkpoint.frame.data(), 1);
}

}  // namespace reweave::engine

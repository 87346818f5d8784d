#include "engine/platform/glibc.h"

#include <pthread.h>
#include <sched.h>

#include "engine/platform/real.h"

extern "C" void* __libc_stack_end;

namespace reweave::engine {

std::uintptr_t first_stack_top() { return reinterpret_cast<std::uintptr_t>(__libc_stack_end); }

void* find_in_glibc(const char* name) { return find_export(*find_exporter("_IO_list_resetlock"), name); }

bool is_at_cancellation_point(const GlibcTraits& glibc, std::uintptr_t instruction) {
  if (glibc.cancellable_call != 0) return instruction == glibc.cancellable_call;
  // Before 2.41, a thread can be cancelled anywhere for the length of each such call.
  int before = PTHREAD_CANCEL_DEFERRED;
  REAL(pthread_setcanceltype)(PTHREAD_CANCEL_DEFERRED, &before);
  REAL(pthread_setcanceltype)(before, nullptr);
  return before == PTHREAD_CANCEL_ASYNCHRONOUS;
}

bool is_in_clone(std::uintptr_t instruction) {
  constexpr std::uintptr_t kCloneBytes = 128;
  return instruction - reinterpret_cast<std::uintptr_t>(find_in_glibc("clone")) <= kCloneBytes;
}

}  // namespace reweave::engine

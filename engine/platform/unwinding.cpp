#include "engine/platform/unwinding.h"

#include <pthread.h>
#include <unwind.h>

#include <array>
#include <cstdint>

#include <algorithm>
#include "engine/platform/code_owner.h"
#include "engine/platform/processor.h"
#include "engine/platform/real.h"

// What pthread_cleanup_push is made of in C. The header hides them from C++.
extern "C" {
void __pthread_register_cancel(__pthread_unwind_buf_t* buffer);
void __pthread_unregister_cancel(__pthread_unwind_buf_t* buffer);
}

/// `registers` are rbx, rbp, r12 to r15 and the stack pointer of a frame that is making a call. Its return
/// address lies just below that stack pointer, so `function` appears to be what it called.
[[gnu::visibility("hidden"), noreturn]] void replace_call(
    void* argument, void (*function)(void*), const std::uint64_t* registers) asm("reweave_replace_call");
asm(R"(
  .text
  .globl reweave_replace_call
  .hidden reweave_replace_call
  .type reweave_replace_call, @function
reweave_replace_call:
  mov 0(%rdx), %rbx;  mov 8(%rdx), %rbp;  mov 16(%rdx), %r12
  mov 24(%rdx), %r13; mov 32(%rdx), %r14; mov 40(%rdx), %r15
  mov 48(%rdx), %rax
  lea -8(%rax), %rsp
  jmp *%rsi
  .size reweave_replace_call, . - reweave_replace_call
)");

namespace reweave::engine {
namespace {

struct Caller {
  std::array<std::uint64_t, 7> registers{};  ///< As replace_call takes them. Zero after a trap.
  bool has_handlers = false;
};

Caller find_caller() {
  Caller caller;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        int is_trapped = 0;
        const std::uintptr_t code = _Unwind_GetIPInfo(context, &is_trapped);
        if (is_trapped != 0) return _URC_END_OF_STACK;  // A trap's frames can all be unwound.
        if (owner_of_code(code - 1) == CodeOwner::engine) return _URC_NO_REASON;
        auto& found = *static_cast<Caller*>(data);
        std::ranges::transform(kCalleeSavedRegisters, found.registers.begin(),
                               [context](int number) { return _Unwind_GetGR(context, number); });
        found.registers.back() = _Unwind_GetCFA(context);
        found.has_handlers = _Unwind_GetLanguageSpecificData(context) != nullptr;
        return _URC_END_OF_STACK;
      },
      &caller);
  return caller;
}

}  // namespace

bool run_until_thread_exit(void (*body)(void*), void* argument) {
  __pthread_unwind_buf_t buffer;
  if (__sigsetjmp_cancel(buffer.__cancel_jmp_buf, 0) != 0) {
    __pthread_unregister_cancel(&buffer);
    return false;
  }
  __pthread_register_cancel(&buffer);
  body(argument);
  __pthread_unregister_cancel(&buffer);
  return true;
}

void exit_thread(void* result) {
  REAL(pthread_exit)(result);
  __builtin_unreachable();
}

void exit_thread_from_caller(void* result) {
  const Caller caller = find_caller();
  if (caller.registers.back() == 0) exit_thread(result);
  replace_call(result, REAL(pthread_exit), caller.registers.data());
}

bool caller_has_handlers() { return find_caller().has_handlers; }

}  // namespace reweave::engine

// Ending a thread as glibc does, by unwinding it through its destructors and clean-up handlers.
#pragma once

namespace reweave::engine {

/// Calls `body`, and returns true. If the thread exits meanwhile, it is unwound as far as here, and this
/// returns false.
bool run_until_thread_exit(void (*body)(void*), void* argument);

/// glibc's pthread_exit.
[[noreturn]] void exit_thread(void* result);

/// The same, as if the program had called it in place of the engine's function that is running. The engine's
/// frames are dropped with no destructor run. An interposer that glibc declares noexcept would otherwise
/// terminate the program.
[[noreturn]] void exit_thread_from_caller(void* result);

/// Whether the function that called the engine has a table of handlers. C++ terminates the program if such a
/// function is unwound from a call that was not expected to throw.
bool caller_has_handlers();

}  // namespace reweave::engine

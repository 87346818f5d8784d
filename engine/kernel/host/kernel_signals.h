// The worker's real signal state.
//
// Signals between tasks never reach the kernel (see signals.h). The kernel still keeps the program's actions,
// which a child so inherits, except for the few signals that the engine has claimed: faults, traps and the
// watchdog's. A signal that the program handles is blocked for real, so its handler runs only at a step.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "engine/core/interrupt.h"
#include "engine/kernel/host/call.h"
#include "engine/platform/signal_context.h"

namespace reweave::engine {

inline constexpr int kLastSignal = 64;
inline constexpr SignalSet kUnblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

using SignalHandler = void (*)(int, siginfo_t*, void*);

/// The kernel's form of a `struct sigaction`.
struct SignalAction {
  SignalHandler handler = nullptr;
  std::uint64_t flags = 0;
  void (*restorer)() = nullptr;
  SignalSet mask = 0;

  [[nodiscard]] bool is_default() const { return handler == nullptr; }
  [[nodiscard]] bool is_ignore() const { return reinterpret_cast<std::uintptr_t>(handler) == 1; }
  [[nodiscard]] bool has_handler() const { return !is_default() && !is_ignore(); }
};

/// Installs the engine's handler, and keeps the program's action aside. Call before forking workers.
void claim_signal(int signal, SignalHandler handler, std::uint64_t flags);

bool is_claimed(int signal);

/// A blocked SIGSYS would kill the worker at its next system call. Call before forking workers.
void keep_traps_deliverable();

SignalAction program_action(int signal);

/// rt_sigaction.
long change_action(int signal, const SignalAction* action, SignalAction* old);

/// Blocks signals in the kernel for the rest of the worker's life. Claimed ones are left out.
void hold_kernel_signals(SignalSet signals);
SignalSet held_kernel_signals();

/// For the handler of a claimed signal that is not the engine's concern. Returns false if the program has no
/// handler for it either.
bool forward_to_program(int signal, siginfo_t* info, ucontext_t& context);

/// The same, but without a handler the signal takes its default course.
void forward_or_die(int signal, siginfo_t* info, ucontext_t& context);

/// rt_sigprocmask, on `mask` rather than on the kernel's.
long change_mask(SignalSet& mask, const CallWords& words);

/// For a factory.
void note_first_signal_mask();

/// In a child process.
void release_claimed_signals();

}  // namespace reweave::engine

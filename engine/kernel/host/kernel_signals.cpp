#include "engine/kernel/host/kernel_signals.h"

#include <array>
#include <cerrno>

#include "engine/core/log.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

constinit SignalSet claimed = 0;
constinit SignalSet held = 0;
constinit std::array<SignalAction, kLastSignal + 1> set_aside{};

long kernel_action(int signal, const SignalAction* action, SignalAction* old) {
  return raw_syscall(SYS_rt_sigaction, signal, action, old, sizeof(SignalSet));
}

/// See Settings::unhandled_signals.
bool is_unhandled(int signal) {
  return current_task() != nullptr && (settings().unhandled_signals & signal_bit(signal)) != 0;
}

}  // namespace

void claim_signal(int signal, SignalHandler handler, std::uint64_t flags) {
  const SignalAction action{handler, flags | SA_SIGINFO | SA_NODEFER | kHasRestorer, return_from_signal, 0};
  kernel_action(signal, &action, is_claimed(signal) ? nullptr : &set_aside[signal]);
  const SignalSet bit = signal_bit(signal);
  claimed |= bit;
  raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, nullptr, sizeof bit);
}

bool is_claimed(int signal) { return (claimed & signal_bit(signal)) != 0; }

void keep_traps_deliverable() {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    SignalAction action;
    if (kernel_action(signal, nullptr, &action) != 0 || (action.mask & signal_bit(SIGSYS)) == 0) continue;
    action.mask &= ~signal_bit(SIGSYS);
    kernel_action(signal, &action, nullptr);
  }
}

SignalAction program_action(int signal) {
  SignalAction action;
  change_action(signal, nullptr, &action);
  return action;
}

long change_action(int signal, const SignalAction* action, SignalAction* old) {
  if (signal < 1 || signal > kLastSignal) return -EINVAL;
  SignalAction without_handler;
  if (action != nullptr && action->has_handler() && is_unhandled(signal)) {
    if (signal == SIGALRM) without_handler.handler = reinterpret_cast<SignalHandler>(std::uintptr_t{1});
    action = &without_handler;
  }
  if (!is_claimed(signal)) {
    if (action != nullptr && action->has_handler()) hold_kernel_signals(signal_bit(signal));
    return kernel_action(signal, action, old);
  }
  const SignalAction before = set_aside[signal];
  if (action != nullptr) set_aside[signal] = *action;
  if (old != nullptr) *old = before;
  return 0;
}

void hold_kernel_signals(SignalSet signals) {
  signals &= ~(claimed | held | kUnblockable);
  if (signals == 0) return;
  held |= signals;
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, nullptr, sizeof signals);
}

SignalSet held_kernel_signals() { return held; }

bool forward_to_program(int signal, siginfo_t* info, ucontext_t& context) {
  const SignalAction action = set_aside[signal];
  Task* task = current_task();
  // The kernel lets no fault be blocked or ignored.
  if (!action.has_handler() || (task != nullptr && (thread_state(*task).blocked & signal_bit(signal)) != 0))
    return false;
  if ((action.flags & SA_RESETHAND) != 0) set_aside[signal] = {};
  if (task == nullptr) {
    action.handler(signal, info, &context);
    return true;
  }
  SignalSet& blocked = thread_state(*task).blocked;
  const SignalSet before = blocked;
  blocked |= action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(signal));
  action.handler(signal, info, &context);
  blocked = before;
  handle_interruptions(*task);  // A handler that reports a crash then raises its signal again.
  mask_in(context) |= held;
  return true;
}

void forward_or_die(int signal, siginfo_t* info, ucontext_t& context) {
  if (forward_to_program(signal, info, context)) return;
  const SignalAction default_action;
  kernel_action(signal, &default_action, nullptr);
  raw_syscall(SYS_tkill, raw_syscall(SYS_gettid), signal);
}

long change_mask(SignalSet& mask, const CallWords& words) {
  if (words[3] != sizeof mask) return -EINVAL;
  const SignalSet before = mask;
  if (const auto* given = reinterpret_cast<const SignalSet*>(words[1])) {
    switch (static_cast<int>(words[0])) {
      case SIG_BLOCK:
        mask |= *given;
        break;
      case SIG_UNBLOCK:
        mask &= ~*given;
        break;
      case SIG_SETMASK:
        mask = *given;
        break;
      default:
        return -EINVAL;
    }
    mask &= ~kUnblockable;
  }
  if (auto* old = reinterpret_cast<SignalSet*>(words[2])) *old = before;
  return 0;
}

void note_first_signal_mask() {
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &worker.first_signal_mask,
              sizeof worker.first_signal_mask);
}

void release_claimed_signals() {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if (is_claimed(signal)) kernel_action(signal, &set_aside[signal], nullptr);
  }
  claimed = held = 0;
}

}  // namespace reweave::engine

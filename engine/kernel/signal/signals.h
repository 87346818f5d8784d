// Signals between tasks. Masks and pending signals are the engine's, and a handler runs on its task at a
// step.
#pragma once

#include <csignal>

#include "engine/base/message.h"
#include "engine/core/interrupt.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Called as a signal is taken, or dropped because it is ignored. A timer uses it to count its overruns.
struct SignalSource {
  void (*on_taken)(SignalSource& source, siginfo_t& info) = nullptr;
};

/// Makes a signal pending for `target`, or for the process if that is null. Returns false if it was dropped.
bool post_signal(Task* target, const siginfo_t& info, SignalSource* source = nullptr);

/// For a signal from this process.
siginfo_t make_signal_info(int signal, int code);

/// As the cause of a process's end.
Message describe_signal(int signal);

/// Whether posting it would end this process.
bool is_fatal_signal(Task* target, int signal);

/// Drops the signals from `source` that are still pending.
void withdraw_signals(const SignalSource& source);

/// Takes the first pending signal of `wanted` that is for `task` or for the process.
bool take_signal(Task& task, SignalSet wanted, siginfo_t& info);

/// The signals that other processes have sent, and that wait in the kernel.
SignalSet outside_signals();
/// Posts those.
void collect_kernel_signals(Task& task);

/// For any task.
SignalSet all_pending_signals();

/// From now on in this run, `on_change` is called whenever a signal becomes pending or is taken.
void watch_pending_signals(void (*on_change)());

/// What steps that send or await signals operate on.
Object& signal_object();

/// Whether the program has installed a handler, or waited for a signal, in this run.
bool listens_for_signals();
void note_listening();

/// After a write has failed with EPIPE.
void raise_broken_pipe(Task& task);

/// rt_sigaction.
long set_signal_action(const Call& call);

/// rt_sigprocmask.
long set_signal_mask(const Call& call);

/// rt_sigpending.
long get_pending_signals(const Call& call);

/// kill, tkill, tgkill, rt_sigqueueinfo and rt_tgsigqueueinfo.
long send_signal(const Call& call);

/// pthread_kill and pthread_sigqueue. `value` is null for the first.
void signal_task(Task& task, Task& target, int signal, const sigval* value, Code code);

/// rt_sigtimedwait.
long wait_for_signal(const Call& call);

/// pause and rt_sigsuspend.
long suspend(const Call& call);

/// The kernel's own ERESTARTSYS.
inline constexpr long kRestart = -512;

/// park_interruptibly(), under the call's signal mask if it has one. Afterwards, leave any queue and call
/// after_wait.
Woken park_in_call(const Call& call, const Operation& operation, const Wait& wait);

/// Gives 0 if the call is worth trying again, or -ETIMEDOUT. If signal handlers ran it gives -EINTR, or
/// kRestart if they all ask for that. It may unwind a task that was cancelled.
long after_wait(const Call& call, Woken woken);

/// At the end of a run.
void explain_signal_waits();

}  // namespace reweave::engine

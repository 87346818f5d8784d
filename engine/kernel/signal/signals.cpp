#include "engine/kernel/signal/signals.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/state.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/signal/job_control.h"
#include "engine/kernel/thread/stacks.h"
#include "engine/kernel/thread/threads.h"
#include "engine/kernel/time/time.h"
#include "engine/platform/floating_point.h"
#include "engine/platform/stack.h"

namespace reweave::engine {
namespace {

/// Earlier signals do not queue.
constexpr int kFirstRealTimeSignal = 32;

/// Nothing could continue the first process, so the stop signals are among these. See job_control.h for
/// children.
constexpr SignalSet kIgnoredByDefault = signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) |
                                        signal_bit(SIGCONT) | signal_bit(SIGSTOP) | signal_bit(SIGTSTP) |
                                        signal_bit(SIGTTIN) | signal_bit(SIGTTOU);

struct Pending {
  Pending* next;
  TaskId target;  ///< TaskId::none for the process.
  SignalSource* source;
  siginfo_t info;
};

struct Signals : Object {
  static constexpr ObjectKind kKind = ObjectKind::signal;
};

}  // namespace

struct PendingSignals {
  Pending* first = nullptr;
  Pending* spare = nullptr;
  bool listening = false;
  void (*on_change)() = nullptr;
};

namespace {

PendingSignals& signal_state() { return *this_process().signal_state; }

bool has(SignalSet set, int signal) { return (set & signal_bit(signal)) != 0; }

SignalSet blocked_by(Task& task) {
  return task.system_state != nullptr ? thread_state(task).blocked : worker.first_signal_mask;
}

bool awaits(Task& task, int signal) {
  return task.system_state != nullptr && has(thread_state(task).awaited, signal);
}

bool is_ignored(const SignalAction& action, int signal) {
  return action.is_ignore() || (action.is_default() && has(kIgnoredByDefault, signal));
}

/// Like the kernel, it prefers the main thread.
Task* find_receiver(int signal) {
  for (Task* task : bubble().tasks) {
    if (task != nullptr && is_local(*task) && (!has(blocked_by(*task), signal) || awaits(*task, signal)))
      return task;
  }
  return nullptr;
}

SignalSet pending_for(const Task& task) {
  SignalSet set = 0;
  for (const Pending* one = signal_state().first; one != nullptr; one = one->next) {
    if (one->target == task.id || one->target == TaskId::none) set |= signal_bit(one->info.si_signo);
  }
  return set;
}

template <class Condition>
void drop_if(Condition condition) {
  for (Pending** link = &signal_state().first; *link != nullptr;) {
    Pending& one = **link;
    if (condition(one)) {
      *link = std::exchange(one.next, std::exchange(signal_state().spare, &one));
    } else {
      link = &one.next;
    }
  }
  if (signal_state().on_change != nullptr) signal_state().on_change();
}

[[noreturn]] void die(Task& task, int signal) {
  // The crash handler reports these, and a debugger stops at them.
  if (is_claimed(signal) && signal < kFirstRealTimeSignal && signal != SIGSYS)
    raw_syscall(SYS_tkill, raw_syscall(SYS_gettid), signal);
  note_cause_of_end(describe_signal(signal), {.task = task.id, .stack = capture_stack()});
  end_by_signal(signal);
}

void record_handler(const Task& task, HandlerStage stage, int signal) {
  if (stage == HandlerStage::enter && lane().outcome.steps < bubble().stacks_until)
    record({.kind = EventKind::stack, .task = task.id, .value = raw(capture_stack())});
  record({.kind = EventKind::handler,
          .flags = raw(stage),
          .task = task.id,
          .value = static_cast<std::uint64_t>(signal)});
}

void call_handler(Task& task, const SignalAction& action, siginfo_t& info) {
  const int signal = info.si_signo;
  if ((action.flags & SA_RESETHAND) != 0) {
    const SignalAction default_action;
    change_action(signal, &default_action, nullptr);
  }
  SignalSet& blocked = thread_state(task).blocked;
  ucontext_t context{};
  {
    const Uncontrolled uncontrolled;  // It asks for the signal mask, and the next signal must not come yet.
    getcontext(&context);
  }
  mask_in(context) = blocked;
  blocked |= (action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(signal))) & ~kUnblockable;
  context.uc_stack = signal_stack_of(task);
  const FloatEnvironment interrupted = float_environment();
  set_float_environment({});
  record_handler(task, HandlerStage::enter, signal);
  const auto handle = [&] { action.handler(signal, &info, &context); };
  if (const std::uintptr_t top = (action.flags & SA_ONSTACK) != 0 ? stack_for_handler(task) : 0) {
    run_on_stack(top, handle);
  } else {
    handle();
  }
  // The frames below have the task of the parent.
  if (has_process_table() && !is_local(task)) end_run_here(Ending::escaped, Topic::fork_in_handler);
  record_handler(task, HandlerStage::leave, signal);
  set_float_environment(interrupted);
  blocked = mask_in(context);
}

Handled deliver_signals(Task& task) {
  wait_while_stopped(task);
  Handled handled = Handled::nothing;
  for (siginfo_t info; take_signal(task, ~blocked_by(task), info);) {
    const SignalAction action = program_action(info.si_signo);
    if (is_ignored(action, info.si_signo)) continue;
    if (action.is_default()) die(task, info.si_signo);
    call_handler(task, action, info);
    handled = std::max(handled, (action.flags & SA_RESTART) != 0 ? Handled::restarting : Handled::breaking);
  }
  return handled;
}

/// To the kernel, the first process is the parent of all. So what a child sends to it is for that child's
/// parent.
void post_kernel_signal(siginfo_t info) {
  const ProcessEntry* sender = info.si_code <= 0 ? find_real_process(info.si_pid) : nullptr;
  if (sender != nullptr) info.si_pid = sender->id;
  const bool is_for_parent = is_first_process() && sender != nullptr && sender->parent != nullptr;
  run_in(is_for_parent ? sender->parent : this_process().entry, [info] { post_signal(nullptr, info); });
}

void send(Task& task, Task* target, const siginfo_t& info, Code code) {
  // A step between a failed assertion and its abort would let another task exit the program first.
  if (is_fatal_signal(target, info.si_signo)) die(task, info.si_signo);
  const bool to_itself = target == &task;
  const TaskId id = target != nullptr ? target->id : TaskId::none;
  if (!to_itself) perform(task, {Op::send_signal, &signal_object(), code});
  if (target != nullptr && bubble().tasks[raw(id)] == nullptr) return;
  if (!to_itself) record_result(task, ResultKind::signal, static_cast<std::uint64_t>(info.si_signo));
  order_release(task, signal_object().order);
  post_signal(target, info);
  if (task.interrupted) handle_interruptions(task);
  if (!to_itself) resume(task, code);
}

}  // namespace

siginfo_t make_signal_info(int signal, int code) {
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = code;
  info.si_pid = own_process_id();
  info.si_uid = static_cast<uid_t>(raw_syscall(SYS_getuid));
  return info;
}

Message describe_signal(int signal) {
  return signal < kFirstRealTimeSignal ? Message(Topic::signal, sigdescr_np(signal), sigabbrev_np(signal))
                                       : Message(Topic::real_time_signal, signal);
}

bool is_fatal_signal(Task* target, int signal) {
  if (is_stopped()) return signal == SIGKILL;
  Task* receiver = target != nullptr ? target : find_receiver(signal);
  return receiver != nullptr && !has(blocked_by(*receiver), signal) && !awaits(*receiver, signal) &&
         program_action(signal).is_default() && !has(kIgnoredByDefault, signal);
}

bool post_signal(Task* target, const siginfo_t& info, SignalSource* source) {
  const int signal = info.si_signo;
  bubble().run_signal_handlers = deliver_signals;
  Task* receiver = target != nullptr ? target : find_receiver(signal);
  if (bubble().tasks.size() > 1 && receiver != bubble().running) add_trait(trait::kUnmodelledOrder);
  if (!is_first_process() &&
      apply_job_control(signal,
                        signal == SIGSTOP || (receiver != nullptr && !has(blocked_by(*receiver), signal))))
    return true;
  Task* judge = target != nullptr ? target : main_task();
  const bool kept = judge == nullptr || has(blocked_by(*judge), signal) || awaits(*judge, signal);
  if (!kept && is_ignored(program_action(signal), signal)) return false;

  const TaskId id = target != nullptr ? target->id : TaskId::none;
  Pending** link = &signal_state().first;
  for (; *link != nullptr; link = &(*link)->next) {
    const Pending& one = **link;
    const bool merges = signal < kFirstRealTimeSignal && source == nullptr && one.source == nullptr;
    if (merges && one.target == id && one.info.si_signo == signal) return true;
  }
  *link = signal_state().spare != nullptr ? std::exchange(signal_state().spare, signal_state().spare->next)
                                          : &make_for_run<Pending>();
  **link = {nullptr, id, source, info};
  if (receiver != nullptr && awaits(*receiver, signal)) {
    wake(*receiver);
  } else if (receiver != nullptr && !has(blocked_by(*receiver), signal)) {
    interrupt(*receiver);
  }
  if (signal_state().on_change != nullptr) signal_state().on_change();
  return true;
}

void withdraw_signals(const SignalSource& source) {
  drop_if([&](const Pending& one) { return one.source == &source; });
}

bool take_signal(Task& task, SignalSet wanted, siginfo_t& info) {
  const auto rank = [](const Pending& one) {
    return std::pair(one.target == TaskId::none, one.info.si_signo);
  };
  const Pending* best = nullptr;
  for (const Pending* one = signal_state().first; one != nullptr; one = one->next) {
    const bool fits =
        has(wanted, one->info.si_signo) && (one->target == task.id || one->target == TaskId::none);
    if (fits && (best == nullptr || rank(*one) < rank(*best))) best = one;
  }
  if (best == nullptr) return false;
  info = best->info;
  SignalSource* source = best->source;
  drop_if([&](const Pending& one) { return &one == best; });
  if (source != nullptr) source->on_taken(*source, info);
  order_acquire(task, signal_object().order);
  return true;
}

/// SIGCHLD is made from the children's states instead, since the kernel merges those that come close
/// together.
SignalSet outside_signals() {
  SignalSet pending = 0;
  raw_syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return pending & held_kernel_signals() & ~(signal_bit(SIGPIPE) | signal_bit(SIGCHLD));
}

void collect_kernel_signals(Task& task) {
  const SignalSet come = observe(task, outside_signals());
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const SignalSet bit = signal_bit(signal);
    if ((come & bit) == 0) continue;
    siginfo_t info{};
    const timespec no_time{};
    if (catch_up(
            [&] { return raw_syscall(SYS_rt_sigtimedwait, &bit, &info, &no_time, sizeof bit) == signal; }))
      post_kernel_signal(info);
  }
}

SignalSet all_pending_signals() {
  SignalSet set = 0;
  for (const Pending* one = signal_state().first; one != nullptr; one = one->next)
    set |= signal_bit(one->info.si_signo);
  return set;
}

Object& signal_object() { return object_at<Signals>(nullptr); }

void watch_pending_signals(void (*on_change)()) { signal_state().on_change = on_change; }

bool listens_for_signals() { return signal_state().listening; }

void note_listening() {
  if (std::exchange(signal_state().listening, true)) return;
  if (settings().has_peers) hold_kernel_signals(~SignalSet{0});
  if (other_processes().watch != nullptr) other_processes().watch();
}

void raise_broken_pipe(Task& task) { send(task, &task, make_signal_info(SIGPIPE, SI_USER), nullptr); }

long set_signal_action(const Call& call) {
  if (call.get<std::size_t>(3) != sizeof(SignalSet)) return -EINVAL;
  const int signal = call.get<int>(0);
  const auto* given = call.get<const SignalAction*>(1);
  const SignalAction action = given != nullptr ? *given : SignalAction{};
  const long result = change_action(signal, given, call.get<SignalAction*>(2));
  if (result != 0 || given == nullptr) return result;
  if (action.has_handler() && !is_claimed(signal)) note_listening();
  if (signal_state().first != nullptr && is_ignored(action, signal))
    drop_if([&](const Pending& one) { return one.info.si_signo == signal; });
  return 0;
}

long set_signal_mask(const Call& call) {
  // The kernel changes nothing then, and Abseil tells from its error whether an address can be read.
  if (call.get<unsigned>(0) > SIG_SETMASK && call.words[1] != 0) return call.pass_on();
  const long result = change_mask(thread_state(call.task).blocked, call.words);
  if (signal_state().first != nullptr) deliver_signals(call.task);
  return result;
}

long get_pending_signals(const Call& call) {
  perform(call.task, {Op::inspect, &signal_object(), call.code});
  *call.get<SignalSet*>(0) = pending_for(call.task) & blocked_by(call.task);
  return 0;
}

long send_signal(const Call& call) {
  const bool names_group = call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo;
  const bool to_thread = names_group || call.number == SYS_tkill;
  const std::size_t at = names_group ? 1 : 0;
  const int id = call.get<int>(at);
  const int signal = call.get<int>(at + 1);
  if (signal < 0 || signal > kLastSignal) return -EINVAL;
  const pid_t own = own_process_id();
  Task* target = to_thread ? task_with_thread_id(id) : nullptr;
  const bool is_own =
      to_thread ? target != nullptr && (!names_group || real_id_for(call.get<pid_t>(0)) == real_process_id())
                : id == own || task_with_thread_id(id) != nullptr;
  if (!is_own) {
    const bool to_own_group = !to_thread && signal != 0 && (id == 0 || id == -raw_syscall(SYS_getpgid, 0));
    if (to_own_group && signal == SIGKILL) die(call.task, signal);
    if (to_own_group) hold_kernel_signals(signal_bit(signal));
    const long result = call.pass_on();
    if (result == 0 && signal != 0) expect_answer_from_outside();
    if (to_own_group) collect_kernel_signals(call.task);
    return result;
  }
  if (signal == 0) return 0;
  siginfo_t info = make_signal_info(signal, to_thread ? SI_TKILL : SI_USER);
  if (call.number == SYS_rt_sigqueueinfo || call.number == SYS_rt_tgsigqueueinfo) {
    info = *call.get<const siginfo_t*>(at + 2);
    info.si_signo = signal;
  }
  send(call.task, target, info, call.code);
  return 0;
}

void signal_task(Task& task, Task& target, int signal, const sigval* value, Code code) {
  siginfo_t info = make_signal_info(signal, value != nullptr ? SI_QUEUE : SI_TKILL);
  if (value != nullptr) info.si_value = *value;
  if (!target.finished) send(task, &target, info, code);
}

long wait_for_signal(const Call& call) {
  Task& task = call.task;
  VirtualTime deadline;
  if (!read_timeout(call.get<const timespec*>(2), deadline)) return -EINVAL;
  const SignalSet wanted = *call.get<const SignalSet*>(0) & ~kUnblockable;
  note_listening();
  const Operation operation{Op::wait_for_signal, &signal_object(), call.code};
  perform(task, operation);
  siginfo_t info;
  while (!take_signal(task, wanted, info)) {
    if (deadline <= now()) return -EAGAIN;
    record_failed_attempt(task);
    thread_state(task).awaited = wanted;
    const Woken woken = park_in_call(call, operation, {.deadline = deadline});
    thread_state(task).awaited = 0;
    const long result = after_wait(call, woken);
    if (result == -EINTR || result == kRestart) return -EINTR;
  }
  if (auto* out = call.get<siginfo_t*>(1)) *out = info;
  return info.si_signo;
}

long suspend(const Call& call) {
  note_listening();
  while (after_wait(call, park_in_call(call, {Op::wait_for_signal, &signal_object(), call.code}, {})) == 0) {
  }
  return -EINTR;
}

Woken park_in_call(const Call& call, const Operation& operation, const Wait& wait) {
  Task& task = call.task;
  if (call.cancellable && is_cancelled(task)) return Woken::interrupted;
  if (call.signal_mask == nullptr) return park_interruptibly(task, operation, wait);
  SignalSet& blocked = thread_state(task).blocked;
  const SignalSet before = std::exchange(blocked, *call.signal_mask & ~kUnblockable);
  if ((pending_for(task) & ~blocked) != 0) task.interrupted = true;
  const Woken woken = park_interruptibly(task, operation, wait);
  blocked = before;
  return woken;
}

long after_wait(const Call& call, Woken woken) {
  if (woken != Woken::interrupted) return woken == Woken::by_timeout ? -ETIMEDOUT : 0;
  Task& task = call.task;
  if (call.cancellable) cancellation_point(task);
  SignalSet& blocked = thread_state(task).blocked;
  const SignalSet before = blocked;
  if (call.signal_mask != nullptr) blocked = *call.signal_mask & ~kUnblockable;
  const Handled handled = handle_interruptions(task);
  if (call.signal_mask != nullptr) {
    blocked = before;
    handle_interruptions(task);
  }
  if (handled == Handled::nothing) return 0;
  return handled == Handled::restarting ? kRestart : -EINTR;
}

/// A wait for a signal counts as durable, or a thread that is kept for Ctrl-C would hold the clock.
void explain_signal_waits() {
  if (lane().outcome.ending != Ending::deadlock) return;
  for (const Task* task : bubble().tasks) {
    if (task == nullptr || task->pending.op != Op::wait_for_signal) continue;
    add_note(NoteKind::remark, Topic::signal_wait);
    return;
  }
}

}  // namespace reweave::engine

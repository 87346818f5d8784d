#include "engine/kernel/process/killing.h"

#include <algorithm>

#include "engine/core/baton.h"
#include "engine/core/descendants.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/process/exiting.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/thread/threads.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// The arguments of any of the calls.
struct Request {
  explicit Request(const Call& call)
      : names_process(call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo),
        is_for_thread(names_process || call.number == SYS_tkill),
        id(call.get<pid_t>(names_process ? 1 : 0)),
        signal(call.get<int>(names_process ? 2 : 1)) {
    if (call.number == SYS_rt_sigqueueinfo || call.number == SYS_rt_tgsigqueueinfo)
      given_info = call.get<const siginfo_t*>(names_process ? 3 : 2);
  }

  [[nodiscard]] siginfo_t info() const {
    siginfo_t made =
        given_info != nullptr ? *given_info : make_signal_info(signal, is_for_thread ? SI_TKILL : SI_USER);
    made.si_signo = signal;
    return made;
  }

  bool names_process;
  bool is_for_thread;
  pid_t id;
  int signal;
  const siginfo_t* given_info = nullptr;
};

/// `thread` is null for the whole process. Linux ends a process as soon as a fatal signal is sent.
void send_to(ProcessEntry& target, Task* thread, const siginfo_t& info) {
  const int signal = info.si_signo;
  if (target.state == ProcessState::external) {
    raw_syscall(SYS_kill, target.real_id, signal);
    return expect_answer_from_outside();
  }
  if (target.state != ProcessState::running || (thread != nullptr && thread->finished)) return;
  const bool is_fatal = run_in(&target, [thread, info] {
    if (is_fatal_signal(thread, info.si_signo)) return true;
    post_signal(thread, info);
    return false;
  });
  if (!is_fatal) return;
  const NoteDetails sender{.task = bubble().running->id,
                           .object = target.object.id,
                           .stack = is_local(*bubble().running) ? capture_stack() : StackId::none};
  if (&target == &first_process()) {
    add_note(NoteKind::cause, describe_signal(signal), sender);
    end_run(Ending::signal, signal);
  }
  add_note(NoteKind::child_failure, describe_signal(signal), sender);
  run_in(&target, [signal] { end_child(CLD_KILLED, signal); });
}

long send_to_one(const Call& call, const Request& request, ProcessEntry& target, Task* thread) {
  const TaskId thread_id = thread != nullptr ? thread->id : TaskId::none;
  perform(call.task, {request.signal != 0 ? Op::send_signal : Op::inspect, &signal_object(), call.code});
  if (target.state == ProcessState::reaped ||
      (thread != nullptr && bubble().tasks[raw(thread_id)] == nullptr))
    return -ESRCH;
  if (request.signal == 0) {
    note_miss(call.task, call.code);  // It may be asking again and again whether the process has gone.
    return 0;
  }
  record_result(call.task, ResultKind::signal, static_cast<std::uint64_t>(request.signal));
  order_release(call.task, signal_object().order);
  send_to(target, thread, request.info());
  resume(call.task, call.code);
  return 0;
}

long send_to_own_process(const Call& call, const Request& request) {
  return send_signal({call.task, SYS_kill, {own_process_id(), request.signal}, call.code});
}

/// With an ID of -1, that is to all processes but the caller's.
long send_to_group(const Call& call, const Request& request) {
  const pid_t own_group = has_process_table() ? this_process().entry->group : own_process_id();
  const pid_t group = request.id == 0 ? own_group : -request.id;
  Vector<ProcessEntry*> others;
  if (has_process_table()) {
    perform(call.task, {Op::send_signal, &signal_object(), call.code});
    for (ProcessEntry* entry : process_table().entries) {
      if (entry != this_process().entry && (request.id == -1 || entry->group == group)) others.push(entry);
    }
  }
  order_release(call.task, signal_object().order);
  for (ProcessEntry* entry : others) {
    if (request.signal == 0) break;
    // A child that runs natively leads a real group, which has its own children in it.
    const bool has_sent =
        entry->state == ProcessState::external && raw_syscall(SYS_kill, -entry->real_id, request.signal) == 0;
    if (has_sent) {
      expect_answer_from_outside();
    } else {
      send_to(*entry, nullptr, request.info());
    }
  }
  if (group == own_group) return send_to_own_process(call, request);
  if (others.empty()) return -ESRCH;
  resume(call.task, call.code);
  return 0;
}

/// Whether a real process, or with a negative ID the leader of a real group, was started by this run. Under
/// reweave::explore, what the test itself has started counts too.
bool is_started_by_run(pid_t id) {
  const pid_t worker_id = has_process_table() ? first_process().real_id : real_process_id();
  const pid_t lane_id = real_parent_of(worker_id);
  if (std::abs(id) == worker_id ||
      is_real_descendant(std::abs(id), lane().order.debugged ? worker_id : lane_id))
    return true;
  const pid_t factory_id = real_parent_of(lane_id);
  return !bubble().whole_program && std::abs(id) != factory_id &&
         !is_real_descendant(std::abs(id), factory_id) &&
         is_real_descendant(std::abs(id), real_parent_of(factory_id));
}

/// For an ID that is no task's, and that of no process in the table.
long send_to_real_process(const Call& call, const Request& request) {
  if (request.names_process && real_id_for(call.get<pid_t>(0)) == real_process_id()) return -ESRCH;
  // The programs of a wrapper signal each other.
  const bool is_allowed =
      request.signal == 0 || request.id == 0 ||
      (request.id != -1 && (settings().has_peers || is_preparation() || is_started_by_run(request.id)));
  if (is_allowed) return send_signal(call);
  if (raw_syscall(SYS_kill, request.id, 0) != -ESRCH &&
      !std::exchange(this_run().has_signalled_stranger, true))
    add_note(NoteKind::remark, Topic::signal_to_stranger, {.task = call.task.id, .stack = capture_stack()});
  return -ESRCH;
}

}  // namespace

long kill_process(const Call& call) {
  const Request request(call);
  if (request.signal < 0 || request.signal > kLastSignal || (request.is_for_thread && request.id <= 0))
    return -EINVAL;
  Task* const thread = task_with_thread_id(request.id);
  if ((thread != nullptr && is_local(*thread)) || (!request.is_for_thread && request.id == own_process_id()))
    return send_signal(call);
  if (!controls_children()) return send_to_real_process(call, request);
  if (request.id == outside_process_id()) return 0;
  if (request.id == 0 || request.id == -1 || request.id <= -kFirstProcessId)
    return send_to_group(call, request);
  ProcessEntry* target = thread != nullptr ? thread->process : find_process(request.id);
  // A program may have read a real ID from /proc.
  if (target == nullptr && !request.is_for_thread) target = find_real_process(request.id);
  if (target == nullptr || target->state == ProcessState::reaped) return send_to_real_process(call, request);
  if (request.names_process && call.get<pid_t>(0) != target->id) return -ESRCH;
  if (target == this_process().entry) return send_to_own_process(call, request);
  return send_to_one(call, request, *target, request.is_for_thread ? thread : nullptr);
}

void signal_process(ProcessEntry& target, int signal) {
  send_to(target, nullptr, make_signal_info(signal, SI_USER));
}

void explain_unsent_signals() {
  Outcome& outcome = lane().outcome;
  const Verdict verdict = outcome.verdict();
  if (!this_run().has_signalled_stranger || verdict == Verdict::pass || verdict == Verdict::inconclusive)
    return;
  for (RawNote& note : std::span(lane().notes.items.data(), lane().notes.view().size())) {
    if (note.kind == NoteKind::cause) note.kind = NoteKind::related;
    if (note.topic == Topic::signal_to_stranger) note.kind = NoteKind::cause;
  }
  outcome.ending = Ending::escaped;
  outcome.code = 0;
}

}  // namespace reweave::engine

#include "engine/kernel/signal/job_control.h"

#include <algorithm>
#include <csignal>

#include "engine/core/baton.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/signal/signals.h"

namespace reweave::engine {
namespace {

struct Children : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
};

/// In the parent. Returns whether it has said that it will wait for no child.
bool post_child_signal(pid_t child, int change, int status) {
  const SignalAction action = program_action(SIGCHLD);
  const bool is_end = change != CLD_STOPPED && change != CLD_CONTINUED;
  if (!action.is_ignore() && (is_end || (action.flags & SA_NOCLDSTOP) == 0)) {
    siginfo_t info = make_signal_info(SIGCHLD, change);
    info.si_pid = child;
    info.si_status = status;
    post_signal(nullptr, info);
  }
  return action.is_ignore() || (action.flags & SA_NOCLDWAIT) != 0;
}

}  // namespace

Object& children_object() {
  if (Object* known = find_object<Children>(nullptr)) return *known;
  Object& children = object_at<Children>(nullptr);
  add_note(NoteKind::object_name, Topic::child_processes, {.object = children.id});
  return children;
}

void tell_parent(ProcessEntry& child, int change, int status) {
  child.change = change;
  child.change_status = status;
  bool is_unwanted = true;
  if (ProcessEntry* parent = child.parent) {
    // A wait that has its answer is not interrupted by the signal.
    for (Task* waiter = parent->waiters.front(); waiter != nullptr; waiter = waiter->next) wake(*waiter);
    is_unwanted =
        run_in(parent, [id = child.id, change, status] { return post_child_signal(id, change, status); });
  }
  if (is_unwanted && child.has_ended()) reap(child);
}

void reap(ProcessEntry& child) {
  child.state = ProcessState::reaped;
  Vector<ProcessEntry*>& entries = process_table().entries;
  std::shift_left(std::ranges::find(entries, &child), entries.end(), 1);
  entries.pop();
  process_table().real_zombies.push(child.real_id);
}

bool apply_job_control(int signal, bool is_deliverable) {
  ProcessEntry& own = *this_process().entry;
  if (signal == SIGCONT && is_stopped()) {
    set_gate(own.unstopped, true);
    tell_parent(own, CLD_CONTINUED, SIGCONT);
  }
  const bool may_stop = signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
  if (!may_stop || !is_deliverable || !program_action(signal).is_default()) return false;
  if (is_stopped()) return true;
  set_gate(own.unstopped, false);
  for (Task* task : bubble().tasks) {
    if (task != nullptr && is_local(*task)) interrupt(*task);
  }
  tell_parent(own, CLD_STOPPED, signal);
  return true;
}

bool is_stopped() { return has_process_table() && !this_process().entry->unstopped.open; }

void wait_while_stopped(Task& task) {
  while (is_stopped())
    pass(task, this_process().entry->unstopped, {Op::wait_for_signal, &signal_object(), task.pending.code});
}

}  // namespace reweave::engine

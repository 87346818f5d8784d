#include "engine/kernel/process/exiting.h"

#include "engine/core/baton.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/probe.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/fd/file_locks.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/process/forking.h"
#include "engine/kernel/process/killing.h"
#include "engine/kernel/process/system_ipc.h"
#include "engine/kernel/signal/job_control.h"
#include "engine/kernel/signal/timers.h"
#include "engine/sync/mutex.h"

namespace reweave::engine {
namespace {

void let_go_of(Description& description) {
  if (description.link == nullptr) return;
  refresh_ready_list(description);  // The process may have had the eventfd of a set that others go on using.
  finish_closing(*bubble().running, description);
}

ProcessEntry* oldest_child_of(const ProcessEntry& parent) {
  const Vector<ProcessEntry*>& entries = process_table().entries;
  ProcessEntry* const* found = std::ranges::find(entries, &parent, &ProcessEntry::parent);
  return found != entries.end() ? *found : nullptr;
}

void orphan_children_of(const ProcessEntry& parent) {
  ProcessEntry* heir = parent.parent;
  while (heir != nullptr && !heir->is_subreaper) heir = heir->parent;
  // Each turn may end other processes, and so change the table.
  while (ProcessEntry* child = oldest_child_of(parent)) {
    child->parent = heir;
    if (child->has_ended()) {
      tell_parent(*child, child->change, child->change_status);
    } else if (child->parent_death_signal != 0) {
      signal_process(*child, child->parent_death_signal);
    }
  }
}

}  // namespace

void exit_child(int how, int status) {
  const Uncontrolled uncontrolled;
  end_child(how, status);
  give_up_baton();
  exit_process(0);
}

void end_child(int how, int status) {
  show_process_end_to_debugger();
  release_address_space();
  stop_timers(this_process(), false);
  undo_semaphores();
  raw_syscall(SYS_close_range, 0, ~0U, 0);
  note_process_ended(*this_process().entry, how, status);
}

void note_process_ended(ProcessEntry& child, int how, int status) {
  Task& cause = *bubble().running;
  record_also(cause, children_object(), Access::write);
  order_release(cause, child.object.order);
  release_process(child, ProcessState::zombie);
  for (Description* file : child.process_files) {
    run_in_holder(*file, [](int fd) {
      const std::uint64_t one = 1;
      raw_syscall(SYS_write, fd, &one, sizeof one);
    });
    notify(*file->link);
  }
  tell_parent(child, how, status);
}

void release_address_space() {
  write_back_parent_stack();
  for (Task* task : bubble().tasks) {
    if (task != nullptr && is_local(*task)) abandon_shared_mutexes(*task);
  }
  list_modules();
}

void release_process(ProcessEntry& child, ProcessState next_state) {
  // The running task ends last, since all this is part of its step.
  end_tasks_of(child, bubble().running);
  child.state = next_state;
  if (child.descriptors != nullptr) drop_descriptors(child, let_go_of);
  note_file_unlocked(*bubble().running);
  resume_vfork_parent(child);
  orphan_children_of(child);
  end_tasks_of(child, nullptr);
}

}  // namespace reweave::engine

#include "engine/kernel/process/process_calls.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "engine/core/scheduler.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/process/executing.h"
#include "engine/kernel/process/killing.h"
#include "engine/kernel/process/reaping.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/process/system_ipc.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/thread/threads.h"
#include "engine/platform/code_owner.h"
#include "engine/platform/fiber.h"
#include "engine/protocol/settings.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

constexpr pid_t kInitId = 1;

using Server = long (*)(const Call&);

/// LeakSanitizer asks the kernel itself, and then looks the answer up in /proc from a process of its own.
bool is_from_sanitizer(const Call& call) {
  return has_sanitized_fibers() &&
         owner_of_code(reinterpret_cast<std::uintptr_t>(call.code)) == CodeOwner::program;
}

long get_parent(const Call& call) {
  if (is_first_process()) return outside_process_id();
  // An orphan may ask again and again, until its parent has gone.
  perform(call.task, {Op::inspect, &signal_object(), call.code});
  note_miss(call.task, call.code);
  const ProcessEntry* parent = this_process().entry->parent;
  return parent != nullptr ? parent->id : kInitId;
}

/// The process with this ID or a thread that has it, and for 0 the caller's.
ProcessEntry* process_named(pid_t id) {
  if (id == 0) return this_process().entry;
  const Task* task = task_with_thread_id(id);
  return task != nullptr ? task->process : find_process(id);
}

long get_group_or_session(const Call& call) {
  const pid_t id = call.number == SYS_getpgrp ? 0 : call.get<pid_t>(0);
  const bool wants_session = call.number == SYS_getsid;
  if (id == outside_process_id()) return id;
  if (!has_process_table()) {
    if (id != 0 && real_id_for(id) != real_process_id()) return call.pass_on();
    return wants_session ? outside_process_id() : own_process_id();
  }
  const ProcessEntry* process = process_named(id);
  if (process == nullptr) return call.pass_on();
  return wants_session ? process->session : process->group;
}

bool has_group(pid_t group, pid_t session) {
  return std::ranges::any_of(process_table().entries, [=](const ProcessEntry* entry) {
    return entry->group == group && entry->session == session;
  });
}

/// Groups are the run's own. In the kernel its processes stay in the worker's.
long set_group(const Call& call) {
  if (call.get<pid_t>(1) < 0) return -EINVAL;
  if (!has_process_table()) {
    if (call.get<pid_t>(0) != 0 && call.get<pid_t>(0) != own_process_id()) return -ESRCH;
    return call.get<pid_t>(1) == 0 || call.get<pid_t>(1) == own_process_id() ? 0 : -EPERM;
  }
  perform(call.task, {Op::control, &signal_object(), call.code});
  const ProcessEntry* own = this_process().entry;
  ProcessEntry* process = process_named(call.get<pid_t>(0));
  if (process == nullptr || (process != own && process->parent != own)) return -ESRCH;
  if (process->session != own->session) return -EPERM;
  if (process != own && process->executions != 0) return -EACCES;
  const pid_t group = call.get<pid_t>(1) != 0 ? call.get<pid_t>(1) : process->id;
  if (process->session == process->id || (group != process->id && !has_group(group, own->session)))
    return -EPERM;
  process->group = group;
  return 0;
}

long start_session(const Call& call) {
  if (is_first_process()) return -EPERM;  // It leads a group, as a command of a shell does.
  perform(call.task, {Op::control, &signal_object(), call.code});
  ProcessEntry& own = *this_process().entry;
  if (has_group(own.id, own.session)) return -EPERM;
  call.pass_on();  // Only the leader of a real session can take a terminal.
  return own.group = own.session = own.id;
}

/// The real settings are the engine's, which ends the run's processes with them.
std::optional<long> control_kinship(const Call& call) {
  switch (call.get<int>(0)) {
    case PR_SET_PDEATHSIG:
      if (call.get<unsigned long>(1) > kLastSignal) return -EINVAL;
      share_run();
      this_process().entry->parent_death_signal = call.get<int>(1);
      return 0;
    case PR_SET_CHILD_SUBREAPER:
      share_run();
      this_process().entry->is_subreaper = call.words[1] != 0;
      return 0;
    case PR_GET_PDEATHSIG:
      *call.get<int*>(1) = has_process_table() ? this_process().entry->parent_death_signal : 0;
      return 0;
    case PR_GET_CHILD_SUBREAPER:
      *call.get<int*>(1) = has_process_table() && this_process().entry->is_subreaper ? 1 : 0;
      return 0;
    default:
      return std::nullopt;
  }
}

long with_real_id(Call call, std::size_t index, Server serve) {
  call.words[index] = real_id_for(call.get<pid_t>(index));
  return serve(call);
}

std::optional<long> translate_file_control(const Call& call, Server serve) {
  switch (call.get<int>(1)) {
    case F_SETOWN:
      return with_real_id(call, 2, serve);
    case F_GETOWN: {
      const long owner = serve(call);
      return owner > 0 ? visible_id(static_cast<pid_t>(owner)) : owner;
    }
    case F_SETOWN_EX: {
      f_owner_ex owner = *call.get<const f_owner_ex*>(2);
      owner.pid = real_id_for(owner.pid);
      return raw_syscall(SYS_fcntl, call.fd(), F_SETOWN_EX, &owner);
    }
    case F_GETOWN_EX:
    case F_GETLK:
    case F_OFD_GETLK: {
      if (const long error = serve(call); error != 0) return error;
      pid_t& id =
          call.get<int>(1) == F_GETOWN_EX ? call.get<f_owner_ex*>(2)->pid : call.get<struct flock*>(2)->l_pid;
      id = visible_id(id);
      return 0;
    }
    default:
      return std::nullopt;
  }
}

/// Null unless the message has credentials.
ucred* credentials_in(msghdr* message) {
  if (message == nullptr || message->msg_control == nullptr) return nullptr;
  for (cmsghdr* part = CMSG_FIRSTHDR(message); part != nullptr; part = CMSG_NXTHDR(message, part)) {
    if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_CREDENTIALS &&
        part->cmsg_len >= CMSG_LEN(sizeof(ucred)))
      return reinterpret_cast<ucred*>(CMSG_DATA(part));
  }
  return nullptr;
}

long translate_credentials(const Call& call, Server serve) {
  if (call.number == SYS_sendmsg) {
    ucred* sent = credentials_in(call.get<msghdr*>(1));
    if (sent == nullptr) return serve(call);
    const pid_t given = std::exchange(sent->pid, real_id_for(sent->pid));
    const long result = serve(call);
    sent->pid = given;
    return result;
  }
  const long result = serve(call);
  if (result < 0) return result;
  const bool is_peers = call.number == SYS_getsockopt && call.get<int>(1) == SOL_SOCKET &&
                        call.get<int>(2) == SO_PEERCRED && *call.get<socklen_t*>(4) >= sizeof(pid_t);
  ucred* got = is_peers                     ? call.get<ucred*>(3)
               : call.number == SYS_recvmsg ? credentials_in(call.get<msghdr*>(1))
                                            : nullptr;
  if (got != nullptr) got->pid = visible_id(got->pid);
  return result;
}

long use_capabilities(const Call& call) {
  auto* header = call.get<__user_cap_header_struct*>(0);
  if (header == nullptr) return call.pass_on();
  const pid_t given = std::exchange(header->pid, real_id_for(header->pid));
  const long result = call.pass_on();
  header->pid = given;
  return result;
}

std::optional<long> use_process_file(const Call& call) {
  if (call.number == SYS_pidfd_open) {
    if (call.get<pid_t>(0) < kFirstProcessId) return std::nullopt;
    share_run();
    ProcessEntry* process = find_process(call.get<pid_t>(0));
    return process != nullptr ? open_process_file(call, *process) : -ESRCH;
  }
  const ProcessEntry* process = has_process_table() ? process_of_file(call.fd()) : nullptr;
  if (process == nullptr) return -ESRCH;
  return kill_process({call.task,
                       call.words[2] != 0 ? SYS_rt_sigqueueinfo : SYS_kill,
                       {process->id, call.words[1], call.words[2]},
                       call.code});
}

}  // namespace

std::optional<long> serve_process_call(const Call& call, Server serve) {
  switch (call.number) {
    case SYS_getpid:
      return is_from_sanitizer(call) ? real_process_id() : own_process_id();
    case SYS_gettid:
      return is_from_sanitizer(call) && &call.task == main_task() ? real_process_id()
                                                                  : thread_id_of(call.task);
    case SYS_getppid:
      return get_parent(call);
    case SYS_getpgrp:
    case SYS_getpgid:
    case SYS_getsid:
      return get_group_or_session(call);
    case SYS_setpgid:
      return set_group(call);
    case SYS_setsid:
      return start_session(call);
    case SYS_wait4:
    case SYS_waitid:
      return has_process_table() ? std::optional(wait_for_process(call)) : std::nullopt;
    case SYS_execve:
    case SYS_execveat:
      return execute_in_run(call);
    case SYS_pidfd_open:
    case SYS_pidfd_send_signal:
      return use_process_file(call);
    case SYS_prctl:
      return control_kinship(call);
    case SYS_ptrace:
      // LeakSanitizer aims at no process, to see whether the call is allowed.
      if (call.words[0] != PTRACE_TRACEME && call.get<pid_t>(1) == 0) return call.pass_on();
      escape(call);
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
    case SYS_move_pages:
    case SYS_migrate_pages:
      return with_real_id(call, 0, serve);
    case SYS_perf_event_open:
      return with_real_id(call, 1, serve);
    case SYS_kcmp:
      return raw_syscall(SYS_kcmp, real_id_for(call.get<pid_t>(0)), real_id_for(call.get<pid_t>(1)),
                         call.words[2], call.words[3], call.words[4]);
    case SYS_capget:
    case SYS_capset:
      return use_capabilities(call);
    case SYS_fcntl:
      return translate_file_control(call, serve);
    case SYS_sendmsg:
    case SYS_recvmsg:
    case SYS_getsockopt:
      return translate_credentials(call, serve);
    default:
      return serve_ipc_call(call);
  }
}

}  // namespace reweave::engine

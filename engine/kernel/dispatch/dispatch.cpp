// The one list of the system calls that the engine controls. Any other goes to the kernel as it is.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>

#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/kernel/dispatch/descriptor_calls.h"
#include "engine/kernel/dispatch/polling.h"
#include "engine/kernel/dispatch/transfer.h"
#include "engine/kernel/dispatch/untraced.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/file_locks.h"
#include "engine/kernel/fd/signal_file.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/timer_file.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/fs/named_pipe.h"
#include "engine/kernel/fs/paths.h"
#include "engine/kernel/host/call.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/net/loopback.h"
#include "engine/kernel/net/sockets.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/process/wrappers.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/signal/timers.h"
#include "engine/kernel/thread/futexes.h"
#include "engine/kernel/thread/threads.h"
#include "engine/kernel/time/time.h"

namespace reweave::engine {
namespace {

/// Calls `serve` with the signal mask that the call is to wait under.
long under_mask(Call call, const SignalSet* mask, long (*serve)(const Call&)) {
  call.signal_mask = mask;
  return serve(call);
}

long get_random_bytes(const Call& call) {
  if ((call.get<unsigned>(2) & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)) != 0) return -EINVAL;
  fill_randomly(call.task, call.get<void*>(0), call.get<std::size_t>(1));
  return call.words[1];
}

long get_cpu(const Call& call) {
  if (auto* cpu = call.get<int*>(0)) *cpu = cpu_of(call.task);
  if (auto* node = call.get<int*>(1)) *node = 0;
  return 0;
}

long change_mapping(const Call& call) {
  const long result = call.pass_on();
  if (result < 0) return result;
  if (call.number == SYS_munmap) {
    forget_shared_memory(call.get<std::uintptr_t>(0), call.get<std::size_t>(1));
  } else if ((call.get<int>(3) & MAP_SHARED) != 0) {
    note_shared_memory(static_cast<std::uintptr_t>(result), call.get<std::size_t>(1));
  }
  return result;
}

/// Kernels are often built or confined without it, so programs have a way round.
long decline_io_uring(const Call& call) {
  add_note(NoteKind::remark, Topic::io_uring_declined, {.task = call.task.id, .stack = capture_stack()});
  return -ENOSYS;
}

[[noreturn]] void exit_at_once(const Call& call) {
  const int status = call.get<int>(0) & 0xff;
  if (status != 0) {
    add_note(NoteKind::cause, Message(Topic::exit_status, status),
             {.task = call.task.id, .stack = capture_stack()});
  }
  end_program(status);
  exit_process(status);
}

long serve_thread_call(const Call& call);
long serve_file_call(const Call& call);
long serve_other_call(const Call& call);

long serve_descriptor_call(const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      return transfer(call);
    case SYS_recvmmsg:
    case SYS_sendmmsg:
      return transfer_messages(call);
    case SYS_sendfile:
      return transfer_between(call, call.get<int>(1), call.fd());
    case SYS_splice:
      return transfer_between(call, call.fd(), call.get<int>(2));
    case SYS_tee:
      return transfer_between(call, call.fd(), call.get<int>(1));
    case SYS_poll:
      return poll_descriptors(call);
    case SYS_ppoll:
      return under_mask(call, call.get<const SignalSet*>(3), poll_descriptors);
    case SYS_select:
      return select_descriptors(call);
    case SYS_pselect6:
      // The sixth argument points to a pointer to the mask, and its size.
      return under_mask(call, call.words[5] != 0 ? *call.get<const SignalSet**>(5) : nullptr,
                        select_descriptors);
    case SYS_epoll_create:
    case SYS_epoll_create1:
      return adopt(call, call.pass_on(), FileKind::epoll, "epoll");
    case SYS_epoll_ctl:
      return control_epoll(call);
    case SYS_epoll_wait:
      return wait_on_epoll(call);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return under_mask(call, call.get<const SignalSet*>(4), wait_on_epoll);
    case SYS_eventfd:
    case SYS_eventfd2:
      return adopt(call, call.pass_on(), FileKind::event, "eventfd");
    case SYS_timerfd_create:
      return make_timer_file(call);
    case SYS_timerfd_settime:
      return set_timer_file(call);
    case SYS_timerfd_gettime:
      return get_timer_file(call);
    case SYS_signalfd:
    case SYS_signalfd4:
      return make_signal_file(call);
    case SYS_pipe:
    case SYS_pipe2:
      return make_pipe(call);
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
      return duplicate(call);
    case SYS_close:
      return close_descriptor(call, call.fd());
    case SYS_close_range:
      return close_descriptors(call);
    case SYS_fcntl:
      return control_descriptor(call);
    case SYS_ioctl:
      return control_device(call);
    case SYS_flock:
      return lock_file(call);
    case SYS_socket:
      return make_socket(call);
    case SYS_socketpair:
      return make_socket_pair(call);
    case SYS_bind:
      note_files_touched();
      return bind_socket(call);
    case SYS_listen:
      return listen_on_socket(call);
    case SYS_connect:
      return connect_socket(call);
    case SYS_accept:
    case SYS_accept4:
      return accept_connection(call);
    case SYS_shutdown:
      return shut_down_socket(call);
    case SYS_getsockname:
    case SYS_getpeername:
      return name_socket(call);
    case SYS_setsockopt:
      return set_socket_option(call);
    case SYS_getsockopt:
      return get_socket_option(call);
    default:
      return serve_thread_call(call);
  }
}

long serve_thread_call(const Call& call) {
  switch (call.number) {
    case SYS_futex:
      return use_futex(call);
    case SYS_sched_yield:
      spin(call.task, Op::yield, call.code);
      return 0;
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
      return tell_time(call);
    case SYS_clock_getres:
      return get_clock_resolution(call);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return sleep_in_call(call);
    case SYS_alarm:
    case SYS_setitimer:
    case SYS_getitimer:
      return use_alarm(call);
    case SYS_timer_create:
      return make_timer(call.get<clockid_t>(0), call.get<const sigevent*>(1), call.get<int*>(2));
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
      return use_timer(call);
    case SYS_rt_sigaction:
      return set_signal_action(call);
    case SYS_rt_sigprocmask:
      return set_signal_mask(call);
    case SYS_rt_sigpending:
      return get_pending_signals(call);
    case SYS_sigaltstack:
      return set_signal_stack(call);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
      return send_signal(call);
    case SYS_rt_sigtimedwait:
      return wait_for_signal(call);
    case SYS_pause:
      return suspend(call);
    case SYS_rt_sigsuspend:
      return under_mask(call, call.get<const SignalSet*>(0), suspend);
    case SYS_wait4:
    case SYS_waitid:
      return wait_for_child(call);
    case SYS_execve:
      return replace_program(call);
    case SYS_exit_group:
      exit_at_once(call);
    case SYS_gettid:
      return thread_id_of(call.task);
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
    case SYS_sched_getscheduler:
    case SYS_sched_setscheduler:
    case SYS_sched_getparam:
    case SYS_sched_setparam:
      return control_scheduling(call);
    case SYS_getpriority:
    case SYS_setpriority:
      return control_niceness(call);
    case SYS_prctl:
      return control_process(call);
    default:
      return serve_file_call(call);
  }
}

long serve_file_call(const Call& call) {
  switch (call.number) {
    case SYS_creat:
      return serve_file_call({call.task,
                              SYS_open,
                              {call.words[0], O_CREAT | O_WRONLY | O_TRUNC, call.words[1]},
                              call.code,
                              call.cancellable});
    case SYS_open:
    case SYS_openat:
      note_files_touched();
      return open_file(call);
    case SYS_mknod:
    case SYS_mknodat:
      note_files_touched();
      return make_node(call);
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_unlink:
      return change_path(call, 0, false);
    case SYS_mkdirat:
    case SYS_unlinkat:
      return change_path(call, 1, true);
    case SYS_rename:
    case SYS_link:
    case SYS_symlink:
      return change_path(call, 1, false);
    case SYS_symlinkat:
      return change_path(call, 2, true);
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_linkat:
      return change_path(call, 3, true);
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_copy_file_range:
      return change_file(call);
    case SYS_utime:
    case SYS_utimes:
      return note_change(call, 0, false, set_file_times(call));
    case SYS_utimensat:
      return note_change(call, 1, true, set_file_times(call));
    case SYS_chmod:
    case SYS_chown:
    case SYS_lchown:
    case SYS_truncate:
    case SYS_setxattr:
    case SYS_lsetxattr:
    case SYS_removexattr:
    case SYS_lremovexattr:
    case SYS_umount2:
      return note_change(call, 0, false, call.pass_on());
    case SYS_mount:
      return note_change(call, 1, false, call.pass_on());
    case SYS_fchmodat:
    case SYS_fchownat:
      return note_change(call, 1, true, call.pass_on());
    case SYS_fstat:
      return get_file_status(call);
    case SYS_stat:
    case SYS_lstat:
      return look_at_path(call, 0, get_file_status(call));
    case SYS_newfstatat:
    case SYS_statx:
      return look_at_path(call, 1, get_file_status(call));
    case SYS_access:
      return look_at_path(call, 0, call.pass_on());
    case SYS_faccessat:
    case SYS_faccessat2:
      return look_at_path(call, 1, call.pass_on());
    default:
      return serve_other_call(call);
  }
}

long serve_other_call(const Call& call) {
  switch (call.number) {
    case SYS_getpid:
    case SYS_getppid:
      note_influence(Topic::process_id);
      return call.pass_on();
    case SYS_getrusage:
    case SYS_times:
    case SYS_sysinfo:
      note_influence(Topic::real_usage);
      return call.pass_on();
    case SYS_getcpu:
      return get_cpu(call);
    case SYS_getrandom:
      return get_random_bytes(call);
    case SYS_mmap:
    case SYS_munmap:
      return change_mapping(call);
    case SYS_io_uring_setup:
      return decline_io_uring(call);
    case SYS_exit:
    case SYS_execveat:
    case SYS_futex_waitv:
      escape(call);
    default:
      note_files_touched();
      return call.pass_on();
  }
}

}  // namespace

long dispatch(const Call& call) {
  if (call.cancellable) cancellation_point(call.task);
  note_untraced_uses(call);
  const long result = serve_descriptor_call(call);
  if (result > 0) note_input_taken(call, result);
  mirror_output();
  if (call.task.interrupted) [[unlikely]]
    handle_interruptions(call.task);
  return result;
}

}  // namespace reweave::engine

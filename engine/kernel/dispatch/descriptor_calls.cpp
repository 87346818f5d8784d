#include "engine/kernel/dispatch/descriptor_calls.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "engine/core/observer.h"
#include "engine/kernel/dispatch/polling.h"
#include "engine/kernel/dispatch/splicing.h"
#include "engine/kernel/dispatch/transfer.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/file_locks.h"
#include "engine/kernel/fd/signal_file.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/timer_file.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/fs/listing.h"
#include "engine/kernel/fs/named_pipe.h"
#include "engine/kernel/fs/own_files.h"
#include "engine/kernel/fs/paths.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/net/socket_calls.h"
#include "engine/kernel/net/socket_options.h"
#include "engine/kernel/net/tcp_calls.h"
#include "engine/kernel/net/tcp_sharing.h"
#include "engine/kernel/net/udp_calls.h"

namespace reweave::engine {
namespace {

/// Calls `close_in_kernel`, which closes or replaces `fd`, and lets go of what `fd` stood for.
template <class Close>
long release(const Call& call, int fd, Close close_in_kernel) {
  const Description* known = find_description(fd);
  if ((known != nullptr ? known->link : closed_link(fd)) != nullptr) step_on(call, Op::close, fd);
  Description* description = find_description(fd);
  note_descriptor_closed(call.task, description);
  if (description == nullptr || description->link == nullptr) {
    uninstall(fd);
    const long result = close_in_kernel();
    note_file_unlocked(call.task);
    return result;
  }
  BlockingCall::keep_file_open(fd);
  uninstall(fd);
  const long result = close_in_kernel();
  finish_closing(call.task, *description);
  return result;
}

long note_duplicate(int original, long copy) {
  if (copy < 0) return copy;
  if (Description* description = describe(original)) install(static_cast<int>(copy), *description);
  return copy;
}

/// For a call that changes or reveals a descriptor's state without blocking.
long pass_on_in_a_step(const Call& call) {
  Description* description = step_on(call, Op::control, call.fd());
  const TcpSocket* tcp = description != nullptr ? modelled_tcp(*description) : nullptr;
  const bool is_query = tcp != nullptr && call.number == SYS_ioctl && is_tcp_query(call.get<unsigned>(1));
  const UdpSocket* udp = description != nullptr ? modelled_udp(*description) : nullptr;
  if (udp != nullptr && call.number == SYS_ioctl && call.get<unsigned>(1) == FIONREAD)
    return query_udp(call, *udp);
  const long result = is_query ? query_tcp(call, *tcp) : call.pass_on();
  if (udp != nullptr && (raw_syscall(SYS_fcntl, call.fd(), F_GETFL) & O_ASYNC) != 0)
    leave_udp_to_kernel(*description);
  if (tcp != nullptr && (raw_syscall(SYS_fcntl, call.fd(), F_GETFL) & O_ASYNC) != 0)
    end_as_unmodelled("O_ASYNC on a TCP socket");
  if (description != nullptr && description->link != nullptr) notify(call.task, *description->link);
  return result;
}

long make_pipe(const Call& call) {
  const long result = call.pass_on();
  if (result == 0) adopt_pair(call, call.get<int*>(0), FileKind::pipe, "pipe");
  return result;
}

long duplicate(const Call& call) {
  if (call.number == SYS_dup) return note_duplicate(call.fd(), call.pass_on());
  const int target = call.get<int>(1);
  const bool bad_flags = call.number == SYS_dup3 && (call.get<int>(2) & ~O_CLOEXEC) != 0;
  if (target == call.fd() || bad_flags || describe(call.fd()) == nullptr) return call.pass_on();
  return note_duplicate(call.fd(), release(call, target, [&] { return call.pass_on(); }));
}

long close_descriptor(const Call& call, int fd) {
  const Description* description = find_description(fd);
  const bool may_wake =
      description != nullptr && description->link != nullptr && description->link->two_ended;
  const long result = release(call, fd, [&] { return raw_syscall(SYS_close, fd); });
  if (may_wake) resume(call.task, call.code);
  return result;
}

long close_descriptors(const Call& call) {
  if ((call.get<unsigned>(2) & CLOSE_RANGE_CLOEXEC) == 0) {
    const long last = std::min<long>(call.get<unsigned>(1), highest_descriptor());
    for (long fd = call.get<unsigned>(0); fd <= last; ++fd) {
      if (find_description(static_cast<int>(fd)) != nullptr) close_descriptor(call, static_cast<int>(fd));
    }
  }
  return call.pass_on();
}

long control_descriptor(const Call& call) {
  switch (call.get<int>(1)) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      return note_duplicate(call.fd(), call.pass_on());
    case F_GETFL:
      return get_file_flags(call);
    case F_SETFL:
    case F_SETPIPE_SZ:
      return pass_on_in_a_step(call);
    case F_SETLK:
      // The threads of one process never exclude each other with it.
      return has_process_table() ? lock_file(call) : call.pass_on();
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
    case F_SETLKW:
      return lock_file(call);
    default:
      return call.pass_on();
  }
}

long control_device(const Call& call) {
  const auto request = call.get<unsigned>(1);
  const bool needs_step = request == FIONBIO || request == FIONREAD;
  const Description* description = needs_step ? describe(call.fd()) : find_description(call.fd());
  const bool concerns_model = description != nullptr && description->model != nullptr &&
                              (is_tcp_query(request) || request == FIOASYNC);
  if (!needs_step && !concerns_model) return call.pass_on();
  if (request == FIONREAD && description != nullptr && description->is_standard_input)
    use_standard_input(call.fd(), StandardInput::Demand::read, PIPE_BUF);
  return pass_on_in_a_step(call);
}

std::optional<long> serve_file_call(const Call& call) {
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
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync_file_range:
    case SYS_syncfs:
      return sync_file(call);
    case SYS_inotify_init:
    case SYS_inotify_init1:
      return make_file_watcher(call);
    case SYS_inotify_add_watch:
      return watch_file(call);
    case SYS_getdents64:
      return list_folder(call);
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
      return std::nullopt;
  }
}

}  // namespace

std::optional<long> serve_descriptor_call(const Call& call) {
  take_back_tcp_sockets();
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
    case SYS_preadv2:
    case SYS_pwritev2:
      return transfer_with_flags(call);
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
      return poll_descriptors(call.under_mask(call.get<const SignalSet*>(3)));
    case SYS_select:
      return select_descriptors(call);
    case SYS_pselect6:
      // The sixth argument points to a pointer to the mask, and its size.
      return select_descriptors(
          call.under_mask(call.words[5] != 0 ? *call.get<const SignalSet**>(5) : nullptr));
    case SYS_epoll_create:
    case SYS_epoll_create1:
      return adopt(call, call.pass_on(), FileKind::epoll, "epoll");
    case SYS_epoll_ctl:
      return control_epoll(call);
    case SYS_epoll_wait:
      return wait_on_epoll(call);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return wait_on_epoll(call.under_mask(call.get<const SignalSet*>(4)));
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
      return serve_file_call(call);
  }
}

}  // namespace reweave::engine

#include "engine/kernel/dispatch/descriptor_calls.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "engine/core/observer.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/file_locks.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/timer_file.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/net/backlog.h"
#include "engine/kernel/net/sockets.h"

namespace reweave::engine {
namespace {

/// Calls `close_in_kernel`, which closes or replaces `fd`, and lets go of what `fd` stood for.
template <class Close>
long release(const Call& call, int fd, Close close_in_kernel) {
  const Description* known = find_description(fd);
  if ((known != nullptr ? known->link : closed_link(fd)) != nullptr) step_on(call, Op::close, fd);
  Description* description = find_description(fd);
  if (description == nullptr || description->link == nullptr) {
    uninstall(fd);
    const long result = close_in_kernel();
    note_file_unlocked(call.task);
    return result;
  }
  BlockingCall::keep_file_open(fd);
  const bool last = description->descriptors == 1;
  if (last && description->socket != nullptr) keep_open_until_flushed(*description);
  uninstall(fd);
  const long result = close_in_kernel();
  order_release(call.task, description->written);
  notify(call.task, *description->link);
  if (!last) return result;
  leave_epoll_sets(*description);
  if (description->timer != nullptr) stop_timer_file(*description);
  if (description->socket != nullptr) close_socket(call.task, *description);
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
  const long result = call.pass_on();
  if (description != nullptr && description->link != nullptr) notify(call.task, *description->link);
  return result;
}

}  // namespace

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
    case F_SETFL:
    case F_SETPIPE_SZ:
      return pass_on_in_a_step(call);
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
  if (request != FIONBIO && request != FIONREAD) return call.pass_on();
  const Description* description = describe(call.fd());
  if (request == FIONREAD && description != nullptr && description->is_standard_input)
    use_standard_input(call.fd(), StandardInput::Demand::read, PIPE_BUF);
  return pass_on_in_a_step(call);
}

}  // namespace reweave::engine

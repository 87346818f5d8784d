#include "engine/kernel/dispatch/results.h"

#include <cerrno>
#include <optional>

#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/fs/file_steps.h"

namespace reweave::engine {
namespace {

/// Nothing if a success says no more than that, or gives a number that differs between replays.
std::optional<ResultKind> kind_of_success(const Call& call) {
  switch (call.number) {
    case SYS_copy_file_range:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendfile:
    case SYS_sendmsg:
    case SYS_sendto:
    case SYS_splice:
    case SYS_write:
    case SYS_writev:
      return ResultKind::bytes;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_epoll_wait:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_select:
      return ResultKind::ready;
    case SYS_accept:
    case SYS_accept4:
    case SYS_creat:
    case SYS_open:
    case SYS_openat:
      return ResultKind::descriptor;
    case SYS_rt_sigtimedwait:
      return ResultKind::signal;
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_socketpair:
      return std::nullopt;
    default:
      return makes_descriptor(call) ? std::optional(ResultKind::descriptor) : std::nullopt;
  }
}

}  // namespace

void record_call_result(const Call& call, long result) {
  Task& task = call.task;
  // The handler may have made steps since that of the call.
  if (result == -EINTR)
    return record({.kind = EventKind::handler, .flags = raw(HandlerStage::break_call), .task = task.id});
  // A call that ends with one of these has recorded its result before, or has failed without changing
  // anything.
  if (task.pending.op == Op::resume || task.pending.op == Op::yield) return;
  // Programs do not call futex themselves, and their libraries handle its errors.
  if (call.number == SYS_futex) return;
  if (result < 0) return record_result(task, ResultKind::error, static_cast<std::uint64_t>(-result));
  if (const std::optional<ResultKind> kind = kind_of_success(call))
    record_result(task, *kind, static_cast<std::uint64_t>(result));
}

}  // namespace reweave::engine

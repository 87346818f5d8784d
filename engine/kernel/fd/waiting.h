// Steps on descriptors, and parking until they are ready.
#pragma once

#include <fcntl.h>
#include <poll.h>

#include <span>

#include "engine/core/interrupt.h"
#include "engine/core/outside.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"
#include "engine/kernel/signal/signals.h"

namespace reweave::engine {

/// Makes a step on what `fd` stands for, and returns what it stands for afterwards: null if it is not open.
/// A description without a link takes none here: see fs/file_steps.h.
Description* step_on(const Call& call, Op op, int fd);

/// Call after changing a link. Wakes the calls that it has made ready.
void notify(Link& link);

/// The same, as part of the task's last step.
void notify(Task& task, Link& link);

/// Wakes every parked call, to judge afresh whether its wait is durable.
void wake_all_watchers();

/// Something outside the bubble can now change the link.
void make_external(Link& link);

/// Call when one of a description's descriptors has been closed and uninstalled.
void finish_closing(Task& task, Description& description);

/// poll, with no timeout. Returns 0 or an error.
long poll_now(std::span<pollfd> entries);

/// The events of `events`, and the errors, that `fd` has now.
short ready_events(int fd, short events);

/// catch_up() until `fd` has one of `events`.
bool await_events(int fd, short events);

struct DescriptorWait {
  Op op{};
  /// What the task waits for. If empty, any change to `link` ends the wait.
  std::span<pollfd> wanted;
  Link* link = nullptr;
  VirtualTime deadline = kNever;
};

/// Parks until the call is worth trying again. Returns as after_wait does.
long wait_for_descriptors(const Call& call, const DescriptorWait& wait);

/// One call that may block on one descriptor. Like the kernel, it holds on to the file: if another task
/// closes the descriptor meanwhile, the call goes on waiting.
class BlockingCall {
 public:
  /// `events` is POLLIN or POLLOUT.
  BlockingCall(const Call& call, Op op, int fd, Description& description, short events);
  ~BlockingCall();
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;

  /// What to give the kernel.
  [[nodiscard]] int fd() const { return wanted_.fd; }

  /// Whether an attempt may be made now. For an external descriptor the answer is recorded.
  bool may_try();

  /// Call after an attempt that would have blocked. Returns 0 once it is time for another, or else the error
  /// that the call is to end with. With `instead`, it waits for any change to that link.
  long wait(bool may_block, Link* instead = nullptr);

  /// The same for a call with a timeout of its own. Returns as wait_for_descriptors does.
  long wait_until(VirtualTime deadline, Link* instead = nullptr);

  /// A step in the middle of the call, which gives way to other tasks. No signal's handler runs in it.
  void pause(Op op);

  /// Call before closing `fd`. Gives each call that waits on it a hidden duplicate.
  static void keep_file_open(int fd);

 private:
  const Call& call_;
  Op op_;
  Description& description_;
  pollfd wanted_;
  bool owns_fd_ = false;
  VirtualTime deadline_ = kNever;
  bool has_waited_ = false;
};

/// Calls `attempt` with O_NONBLOCK set on `fd`.
template <class Attempt>
long without_blocking(int fd, Attempt attempt) {
  const long flags = raw_syscall(SYS_fcntl, fd, F_GETFL);
  if (flags < 0 || (flags & O_NONBLOCK) != 0) return attempt();
  raw_syscall(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
  const long result = attempt();
  raw_syscall(SYS_fcntl, fd, F_SETFL, flags);
  return result;
}

}  // namespace reweave::engine

#include "engine/kernel/fd/waiting.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/core/step.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/passed_descriptors.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

class Watcher;

}  // namespace

/// Links a parked call to one of the links that it waits on.
struct Watch {
  Task* task;
  Watcher* watcher;  ///< On the task's stack.

  Watch* next;
  Watch** back;
  Watch* next_of_watcher;
};

namespace {

template <class Node>
void link_in(Node*& head, Node& node) {
  node.next = std::exchange(head, &node);
  node.back = &head;
  if (node.next != nullptr) node.next->back = &node.next;
}

template <class Node>
void link_out(Node& node) {
  *node.back = node.next;
  if (node.next != nullptr) node.next->back = node.back;
}

/// Listed only while it is parked: a signal handler may jump out of the call.
struct ParkedCall {
  BlockingCall* call;
  ParkedCall* next;
  ParkedCall** back;
};
}  // namespace

struct DescriptorWaits {
  Watch* all_watchers = nullptr;
  Watch* spare_watches = nullptr;
};

struct ParkedCalls {
  ParkedCall* first = nullptr;
};

namespace {

DescriptorWaits& descriptor_waits() { return *this_run().descriptor_waits; }

/// Whether all that is external about a description is the run's standard input, which has nothing more to
/// say.
bool is_silent(Description& description) {
  if (description.kind == FileKind::input || !is_external(description)) return true;
  if (description.kind != FileKind::epoll || description.link->external) return false;
  for (const Interest* member = description.members; member != nullptr; member = member->next_in_set) {
    if (!is_silent(*member->target)) return false;
  }
  return true;
}

constexpr short kWriteEvents = POLLOUT | POLLWRNORM | POLLWRBAND;

bool is_modelled(const pollfd& entry) {
  const Description* description = find_description(entry.fd);
  return description != nullptr && description->model != nullptr;
}

/// Whether the kernel's poll gives the right events.
bool is_answered_by_kernel(const pollfd& entry) {
  const Description* description = find_description(entry.fd);
  if (description == nullptr) return true;
  return description->model == nullptr &&
         !(description->is_never_writable() && (entry.events & kWriteEvents) != 0);
}

class Watcher final : public Outside {
 public:
  Watcher(Task& task, const DescriptorWait& wait) : task_(task), wait_(wait) {
    watch(descriptor_waits().all_watchers);
    if (wait.wanted.empty() && wait.link != nullptr) watch(wait.link->watches);
    for (const pollfd& wanted : wait.wanted) {
      Description* description = find_description(wanted.fd);
      if (description == nullptr || description->link == nullptr) continue;
      watch(description->link->watches);
      if (!is_external(*description)) continue;
      if (external_fd_ < 0) external_fd_ = wanted.fd;
      silent_ = silent_ && is_silent(*description);
    }
  }

  ~Watcher() {
    while (Watch* watch = watches_) {
      watches_ = watch->next_of_watcher;
      link_out(*watch);
      watch->next = std::exchange(descriptor_waits().spare_watches, watch);
    }
  }

  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  [[nodiscard]] bool is_durable() const { return external_fd_ < 0; }

  /// Closing a descriptor does not end a poll on it.
  bool ready() override {
    if (wait_.wanted.empty()) return true;
    poll_now(wait_.wanted);
    return std::ranges::any_of(wait_.wanted,
                               [](const pollfd& one) { return (one.revents & ~POLLNVAL) != 0; });
  }

  std::span<const pollfd> descriptors() override {
    return std::ranges::all_of(wait_.wanted, is_answered_by_kernel) ? wait_.wanted : std::span<pollfd>();
  }

  bool silent() override { return silent_; }

  void explain(const Task& task) override {
    add_note(
        NoteKind::waiting,
        Message(Topic::descriptor_wait, name_of(wait_.op), external_fd_, kind_of_descriptor(external_fd_)),
        {task.id});
    add_note(NoteKind::advice, silent_ ? Topic::silent_input_advice : Topic::outside_descriptor_advice);
  }

 private:
  void watch(Watch*& list) {
    Watch& watch =
        descriptor_waits().spare_watches != nullptr
            ? *std::exchange(descriptor_waits().spare_watches, descriptor_waits().spare_watches->next)
            : make_for_run<Watch>();
    watch.task = &task_;
    watch.watcher = this;
    watch.next_of_watcher = std::exchange(watches_, &watch);
    link_in(list, watch);
  }

  Task& task_;
  const DescriptorWait& wait_;
  Watch* watches_ = nullptr;
  int external_fd_ = -1;
  bool silent_ = true;
};

void wake_if_ready(Watch* list) {
  for (Watch* watch = list; watch != nullptr; watch = watch->next) {
    Task& task = *watch->task;
    if (task.finished) {
      link_out(*watch);  // Its process ended while it waited.
    } else if (task.woken == Woken::not_yet &&
               run_in(task.process, [watch] { return watch->watcher->ready(); })) {
      wake(task);
    }
  }
}

template <class Action>
void for_each_set_holding(Link& link, Action action) {
  for (const Interest* interest = link.interests; interest != nullptr; interest = interest->next_in_link) {
    action(*interest->set);
  }
}

/// The order of an epoll set's events depends on the order of the calls on all of its members.
void touch_sets(Task& task, Link& link) {
  for_each_set_holding(link, [&](const Description& set) {
    record_also(task, *set.link, Access::write);
    order_release(task, set.link->order);
    touch_sets(task, *set.link);
  });
}

VirtualTime socket_deadline(int fd, short events) {
  timeval timeout{};
  socklen_t size = sizeof timeout;
  raw_syscall(SYS_getsockopt, fd, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size);
  if (timeout.tv_sec == 0 && timeout.tv_usec == 0) return kNever;
  return deadline_after(timespec{timeout.tv_sec, timeout.tv_usec * 1000});
}

Woken park_on(const Call& call, const DescriptorWait& wait) {
  Watcher watcher(call.task, wait);
  return park_in_call(call, {wait.op, wait.link, call.code},
                      {.deadline = wait.deadline, .outside = watcher.is_durable() ? nullptr : &watcher});
}

}  // namespace

Description* step_on(const Call& call, Op op, int fd) {
  const Link* stepped = nullptr;
  for (;;) {
    Description* description = describe(fd);
    // Using a descriptor that was closed conflicts with closing it.
    Link* link = description != nullptr ? description->link : closed_link(fd);
    if (link == nullptr || link == stepped) return description;
    perform(call.task, {op, link, call.code});
    stepped = link;
  }
}

void notify(Link& link) {
  note_progress();
  // It may be a second name for something of the bubble's, such as a pipe that was opened through /dev/fd.
  wake_if_ready(link.external || link.has_many_peers ? descriptor_waits().all_watchers : link.watches);
  for_each_set_holding(link, [](Description& set) {
    refresh_ready_list(set);
    notify(*set.link);
  });
}

void notify(Task& task, Link& link) {
  task.misses = 0;
  if (task.pending.object != &link) record_also(task, link, Access::write);
  touch_sets(task, link);
  notify(link);
}

void wake_all_watchers() {
  for (const Watch* watch = descriptor_waits().all_watchers; watch != nullptr; watch = watch->next)
    wake(*watch->task);
}

void make_external(Link& link) {
  if (!std::exchange(link.external, true) && (link.watches != nullptr || link.interests != nullptr))
    wake_all_watchers();
}

void finish_closing(Task& task, Description& description) {
  if (description.descriptors == 0 && description.on_close != nullptr)
    description.on_close(task, description);
  order_release(task, description.written);
  notify(task, *description.link);
  if (description.descriptors > 0) return;
  leave_epoll_sets(description);
  drop_descriptors_sent_to(task, description);
}

long poll_now(std::span<pollfd> entries) {
  if (!std::ranges::all_of(entries, is_modelled)) {
    if (const long error = raw_syscall(SYS_poll, entries.data(), entries.size(), 0); error < 0) return error;
  }
  for (pollfd& entry : entries) {
    if (is_answered_by_kernel(entry)) continue;
    const FileModel* model = find_description(entry.fd)->model;
    entry.revents = static_cast<short>(model != nullptr ? model->events() & (entry.events | POLLERR | POLLHUP)
                                                        : entry.revents & ~kWriteEvents);
  }
  return 0;
}

short ready_events(int fd, short events) {
  pollfd wanted{fd, events, 0};
  poll_now({&wanted, 1});
  return wanted.revents;
}

bool await_events(int fd, short events) {
  return catch_up([&] { return ready_events(fd, events) != 0; });
}

long wait_for_descriptors(const Call& call, const DescriptorWait& wait) {
  return after_wait(call, park_on(call, wait));
}

BlockingCall::BlockingCall(const Call& call, Op op, int fd, Description& description, short events)
    : call_(call), op_(op), description_(description), wanted_{fd, events, 0} {}

BlockingCall::~BlockingCall() {
  if (!owns_fd_ || find_description(wanted_.fd) != &description_) return;
  uninstall(wanted_.fd);
  raw_syscall(SYS_close, wanted_.fd);
  finish_closing(call_.task, description_);
}

bool BlockingCall::may_try() {
  if (!is_external(description_)) return true;
  const bool ready = ready_events(wanted_.fd, wanted_.events) != 0;
  if (description_.kind == FileKind::input) return ready;
  add_trait(trait::kUnmodelledOrder);
  if (observe(call_.task, ready ? 1 : 0) == 0) return false;
  return ready || await_events(wanted_.fd, wanted_.events);
}

long BlockingCall::wait(bool may_block, Link* instead) {
  if (!may_block || is_nonblocking(wanted_.fd)) {
    note_miss(call_.task, call_.code);
    return -EAGAIN;
  }
  if (!std::exchange(has_waited_, true) && description_.kind == FileKind::socket)
    deadline_ = socket_deadline(wanted_.fd, wanted_.events);
  const long result = wait_until(deadline_, instead);
  if (result == -ETIMEDOUT) return -EAGAIN;
  if (result == kRestart && deadline_ != kNever) return -EINTR;
  if (result != kRestart) return result;
  // The handlers made steps of their own, and the next attempt needs one too.
  perform(call_.task, {op_, description_.link, call_.code});
  return 0;
}

long BlockingCall::wait_until(VirtualTime deadline, Link* instead) {
  record_failed_attempt(call_.task);
  ParkedCall parked{this, nullptr, nullptr};
  link_in((*this_process().parked_calls).first, parked);
  const Woken woken = instead != nullptr ? park_on(call_, {op_, {}, instead, deadline})
                                         : park_on(call_, {op_, {&wanted_, 1}, description_.link, deadline});
  link_out(parked);
  return after_wait(call_, woken);
}

void BlockingCall::pause(Op op) {
  ParkedCall parked{this, nullptr, nullptr};
  link_in((*this_process().parked_calls).first, parked);
  announce(call_.task, {op, description_.link, call_.code});
  call_.task.yielding = true;
  step::yield_to_scheduler(call_.task);
  link_out(parked);
}

void BlockingCall::keep_file_open(int fd) {
  for (const ParkedCall* parked = (*this_process().parked_calls).first; parked != nullptr;
       parked = parked->next) {
    if (parked->call->wanted_.fd != fd) continue;
    parked->call->wanted_.fd = hidden_duplicate(fd);
    parked->call->owns_fd_ = true;
    if (parked->call->wanted_.fd >= 0) install(parked->call->wanted_.fd, parked->call->description_);
  }
}

}  // namespace reweave::engine

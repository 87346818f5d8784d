#include "engine/kernel/fd/epoll.h"

#include <sys/epoll.h>

#include <cerrno>

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/time/time.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

template <Interest* Interest::* Next>
void unlink(Interest*& head, const Interest& interest) {
  Interest** place = &head;
  while (*place != &interest) place = &((*place)->*Next);
  *place = interest.*Next;
}

void remove(Interest& interest) {
  unqueue_member(interest);
  unlink<&Interest::next_in_set>(interest.set->members, interest);
  unlink<&Interest::next_in_link>(interest.target->link->interests, interest);
}

Interest* find_interest(const Description& set, const Description& target, int fd) {
  Interest* interest = target.link->interests;
  while (interest != nullptr && (interest->set != &set || interest->target != &target || interest->fd != fd))
    interest = interest->next_in_link;
  return interest;
}

Interest& interest_of(Description& set, Description& target, int fd) {
  if (Interest* known = find_interest(set, target, fd)) return *known;
  Interest*& first = target.link->interests;
  auto& interest = make_for_run<Interest>(
      Interest{.set = &set, .target = &target, .fd = fd, .next_in_set = set.members, .next_in_link = first});
  set.members = first = &interest;
  return interest;
}

/// The kernel checks the arguments. A modelled member is in its set only for the length of that check.
long control_modelled_member(const Call& call, const Interest* known) {
  const int fd = call.get<int>(2);
  if (known != nullptr) {
    epoll_event event{known->events, {}};
    raw_syscall(SYS_epoll_ctl, call.fd(), EPOLL_CTL_ADD, fd, &event);
  }
  const long result = call.pass_on();
  raw_syscall(SYS_epoll_ctl, call.fd(), EPOLL_CTL_DEL, fd, nullptr);
  return result;
}

long control_in_kernel(const Call& call, const Description* set, const Description* target) {
  if (set == nullptr || target == nullptr) return call.pass_on();
  if (target->model != nullptr)
    return control_modelled_member(call, find_interest(*set, *target, call.get<int>(2)));
  if (!target->is_never_writable() || call.get<int>(1) == EPOLL_CTL_DEL || call.words[3] == 0)
    return call.pass_on();
  epoll_event event = *call.get<epoll_event*>(3);
  event.events &= ~(EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
  return raw_syscall(SYS_epoll_ctl, call.fd(), call.words[1], call.words[2], &event);
}

/// Without blocking.
long take_events(const Call& call, int fd, Description& set) {
  const long count = raw_syscall(SYS_epoll_wait, fd, call.words[1], call.words[2], 0);
  if (count <= 0) return count;
  const std::span events(call.get<epoll_event*>(1), call.get<unsigned>(2));
  return static_cast<long>(add_modelled_events(set, events, static_cast<std::size_t>(count)));
}

template <class Action>
void for_each_interest_in(const Description& description, Action action) {
  for (Interest* next = description.link->interests; next != nullptr;) {
    Interest& interest = *std::exchange(next, next->next_in_link);
    if (interest.target == &description) action(interest);
  }
}

}  // namespace

long control_epoll(const Call& call) {
  const int fd = call.get<int>(2);
  Description* set = step_on(call, Op::control, call.fd());
  Description* target = describe(fd);
  if (target != nullptr && target->is_standard_input) use_standard_input(fd, StandardInput::Demand::poll);
  const long result = control_in_kernel(call, set, target);
  if (result < 0 || target->link == nullptr) return result;
  const int command = call.get<int>(1);
  record_also(call.task, *target->link, Access::write);
  Interest& interest = interest_of(*set, *target, fd);
  if (command == EPOLL_CTL_DEL) {
    remove(interest);
  } else {
    interest.events = call.get<epoll_event*>(3)->events;
    interest.data = call.get<epoll_event*>(3)->data.u64;
    interest.has_fired = false;
    if (target->model != nullptr) queue_member(interest);
    refresh_ready_list(*set);
  }
  if (command != EPOLL_CTL_MOD && is_external(*target)) wake_all_watchers();
  order_release(call.task, set->link->order);
  notify(call.task, *set->link);
  resume(call.task, call.code);
  return result;
}

long wait_on_epoll(const Call& call) {
  VirtualTime deadline = deadline_in_milliseconds(call.get<int>(3));
  if (call.number == SYS_epoll_pwait2 && !read_timeout(call.get<timespec*>(3), deadline)) return -EINVAL;
  const bool may_wait = deadline > now();
  Description* set = step_on(call, Op::poll, call.fd());
  if (set == nullptr) return -EBADF;
  if (set->link == nullptr || call.get<int>(2) <= 0) return -EINVAL;
  BlockingCall blocking(call, Op::poll, call.fd(), *set, POLLIN);
  for (;;) {
    const long count = blocking.may_try() ? take_events(call, blocking.fd(), *set) : 0;
    if (count != 0) {
      call.task.misses = 0;
      order_acquire(call.task, set->link->order);
      return count;
    }
    if (!may_wait) note_miss(call.task, call.code);
    if (deadline <= now()) return 0;
    const long error = blocking.wait_until(deadline);
    if (error == -EINTR || error == kRestart) return -EINTR;
  }
}

void leave_epoll_sets(Description& description) {
  while (description.members != nullptr) remove(*description.members);
  close_ready_list(description);
  for_each_interest_in(description, [](Interest& interest) { remove(interest); });
}

void withdraw_from_epoll_sets(const Description& description) {
  for_each_interest_in(description, [&](Interest& interest) {
    unqueue_member(interest);
    if (description.model == nullptr && find_description(interest.fd) == &description)
      raw_syscall(SYS_epoll_ctl, descriptor_of(*interest.set), EPOLL_CTL_DEL, interest.fd, nullptr);
  });
}

void rejoin_epoll_sets(Description& description) {
  for_each_interest_in(description, [&](Interest& interest) {
    epoll_event event{interest.has_fired ? EPOLLONESHOT : interest.events, {.u64 = interest.data}};
    if (description.model != nullptr) {
      queue_member(interest);
    } else if (find_description(interest.fd) == &description) {
      raw_syscall(SYS_epoll_ctl, descriptor_of(*interest.set), EPOLL_CTL_ADD, interest.fd, &event);
    }
  });
}

}  // namespace reweave::engine

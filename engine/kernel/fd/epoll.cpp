#include "engine/kernel/fd/epoll.h"

#include <sys/epoll.h>

#include <cerrno>

#include "engine/core/observer.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/time/time.h"

namespace reweave::engine {
namespace {

template <Interest* Interest::* Next>
void unlink(Interest*& head, const Interest& interest) {
  Interest** place = &head;
  while (*place != &interest) place = &((*place)->*Next);
  *place = interest.*Next;
}

void remove(const Interest& interest) {
  unlink<&Interest::next_in_set>(interest.set->members, interest);
  unlink<&Interest::next_in_link>(interest.target->link->interests, interest);
}

Interest& interest_of(Description& set, Description& target, int fd) {
  Interest*& first = target.link->interests;
  for (Interest* interest = first; interest != nullptr; interest = interest->next_in_link) {
    if (interest->set == &set && interest->target == &target && interest->fd == fd) return *interest;
  }
  auto& interest = make_for_run<Interest>(
      Interest{.set = &set, .target = &target, .fd = fd, .next_in_set = set.members, .next_in_link = first});
  set.members = first = &interest;
  return interest;
}

}  // namespace

long control_epoll(const Call& call) {
  const int fd = call.get<int>(2);
  Description* set = step_on(call, Op::control, call.fd());
  Description* target = describe(fd);
  if (target != nullptr && target->is_standard_input) use_standard_input(fd, StandardInput::Demand::poll);
  const long result = call.pass_on();
  if (result < 0 || target->link == nullptr) return result;
  const int command = call.get<int>(1);
  record_also(call.task, *target->link, Access::write);
  Interest& interest = interest_of(*set, *target, fd);
  if (command == EPOLL_CTL_DEL) {
    remove(interest);
  } else {
    interest.events = call.get<epoll_event*>(3)->events;
    interest.data = call.get<epoll_event*>(3)->data.u64;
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
    const long count =
        blocking.may_try() ? raw_syscall(SYS_epoll_wait, blocking.fd(), call.words[1], call.words[2], 0) : 0;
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
  for (Interest* next = description.link->interests; next != nullptr;) {
    const Interest& interest = *std::exchange(next, next->next_in_link);
    if (interest.target == &description) remove(interest);
  }
}

void withdraw_from_epoll_sets(const Description& description) {
  for (const Interest* interest = description.link->interests; interest != nullptr;
       interest = interest->next_in_link) {
    if (interest->target == &description)
      raw_syscall(SYS_epoll_ctl, interest->set->fd, EPOLL_CTL_DEL, interest->fd, nullptr);
  }
}

void rejoin_epoll_sets(Description& description) {
  for (const Interest* interest = description.link->interests; interest != nullptr;
       interest = interest->next_in_link) {
    if (interest->target != &description) continue;
    epoll_event event{interest->events, {.u64 = interest->data}};
    raw_syscall(SYS_epoll_ctl, interest->set->fd, EPOLL_CTL_ADD, interest->fd, &event);
  }
}

}  // namespace reweave::engine

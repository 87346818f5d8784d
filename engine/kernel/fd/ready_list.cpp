#include "engine/kernel/fd/ready_list.h"

#include <sys/eventfd.h>

#include <algorithm>

namespace reweave::engine {

struct ReadyList {
  Interest* first = nullptr;
  Interest* last = nullptr;
  std::size_t size = 0;
  // The eventfd. One process has it, until that ends or executes a program.
  int fd = -1;
  ProcessEntry* owner = nullptr;  ///< Null stands for the first.
  std::uint32_t executions = 0;
  bool is_readable = false;
  bool has_news = false;  ///< Something has happened since the eventfd was last written.

  /// The eventfd's data in the kernel's set. The program has no pointer to the list.
  [[nodiscard]] std::uint64_t tag() const { return reinterpret_cast<std::uintptr_t>(this); }

  void push(Interest& interest) {
    if (std::exchange(interest.is_queued, true)) return;
    (last != nullptr ? last->next_queued : first) = &interest;
    interest.next_queued = nullptr;
    last = &interest;
    ++size;
  }

  Interest& pop() {
    Interest& interest = *std::exchange(first, first->next_queued);
    if (first == nullptr) last = nullptr;
    interest.is_queued = false;
    --size;
    return interest;
  }
};

namespace {

std::uint32_t wanted_by(const Interest& interest) {
  return interest.has_fired ? 0 : interest.events | EPOLLERR | EPOLLHUP;
}

std::uint32_t events_for(const Interest& interest) {
  return static_cast<std::uint16_t>(interest.target->model->events()) & wanted_by(interest);
}

ProcessEntry* owner_of(const ReadyList& list) {
  return list.owner == nullptr && has_process_table() ? &first_process() : list.owner;
}

bool has_event_file(const ReadyList& list) {
  const ProcessEntry* owner = owner_of(list);
  return list.fd >= 0 && (owner == nullptr ||
                          (owner->state == ProcessState::running && owner->executions == list.executions));
}

void make_event_file(ReadyList& list, int set) {
  const long fd = raw_syscall(SYS_eventfd2, 0, EFD_NONBLOCK);
  list.fd = hidden_duplicate(static_cast<int>(fd));
  raw_syscall(SYS_close, fd);
  list.owner = this_process().entry;
  list.executions = list.owner != nullptr ? list.owner->executions : 0;
  list.is_readable = false;
  epoll_event event{EPOLLIN, {.u64 = list.tag()}};
  if (raw_syscall(SYS_epoll_ctl, set, EPOLL_CTL_ADD, list.fd, &event) != 0)
    end_as_unmodelled("a TCP socket in an epoll set, with no descriptor to spare");
}

ReadyList& ready_list_of(Description& set) {
  if (set.ready_list == nullptr) set.ready_list = &make_for_run<ReadyList>();
  if (!has_event_file(*set.ready_list))
    run_in_holder(set, [list = set.ready_list](int fd) { make_event_file(*list, fd); });
  return *set.ready_list;
}

}  // namespace

void queue_in_epoll_sets(const Description& description, std::uint32_t events) {
  if (description.model == nullptr) return;
  for (Interest* interest = description.link->interests; interest != nullptr;
       interest = interest->next_in_link) {
    if (interest->target == &description && (wanted_by(*interest) & events) != 0) queue_member(*interest);
  }
}

void queue_member(Interest& interest) {
  ReadyList& list = ready_list_of(*interest.set);
  list.push(interest);
  list.has_news = true;
}

void unqueue_member(Interest& interest) {
  if (!interest.is_queued) return;
  ReadyList& list = *interest.set->ready_list;
  for (std::size_t left = list.size; left > 0; --left) {
    if (Interest& next = list.pop(); &next != &interest) list.push(next);
  }
  refresh_ready_list(*interest.set);
}

void refresh_ready_list(Description& set) {
  if (set.ready_list == nullptr) return;
  ReadyList& list = ready_list_of(set);
  if (!has_event_file(list)) return;
  while (list.first != nullptr && events_for(*list.first) == 0) list.pop();
  const bool is_ready = list.first != nullptr;
  // A set that holds this one may be edge-triggered.
  const bool needs_edge = std::exchange(list.has_news, false) && is_ready && set.link->interests != nullptr;
  if (std::exchange(list.is_readable, is_ready) == is_ready && !needs_edge) return;
  run_in(owner_of(list), [is_ready, fd = list.fd] {
    eventfd_t count = 1;
    raw_syscall(is_ready ? SYS_write : SYS_read, fd, &count, sizeof count);
  });
}

std::size_t add_modelled_events(Description& set, std::span<epoll_event> events, std::size_t count) {
  if (set.ready_list == nullptr) return count;
  ReadyList& list = *set.ready_list;
  std::size_t place = 0;
  while (place < count && events[place].data.u64 != list.tag()) ++place;
  if (place == count) return count;
  std::shift_left(events.begin() + place, events.begin() + count, 1);
  const std::size_t from_kernel = --count;
  for (std::size_t left = list.size; left > 0 && count < events.size(); --left) {
    Interest& interest = list.pop();
    const std::uint32_t found = events_for(interest);
    if (found == 0) continue;
    events[count++] = {found, {.u64 = interest.data}};
    interest.has_fired = (interest.events & EPOLLONESHOT) != 0;
    if ((interest.events & (EPOLLONESHOT | EPOLLET)) == 0) list.push(interest);
  }
  std::rotate(events.begin() + place, events.begin() + from_kernel, events.begin() + count);
  refresh_ready_list(set);
  return count;
}

void close_ready_list(Description& set) {
  const ReadyList* list = std::exchange(set.ready_list, nullptr);
  if (list != nullptr && has_event_file(*list))
    run_in(owner_of(*list), [fd = list->fd] { raw_syscall(SYS_close, fd); });
}

void close_inherited_ready_lists(const ProcessEntry& parent) {
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    const Description* set = find_description(fd);
    const ReadyList* list = set != nullptr ? set->ready_list : nullptr;
    if (list != nullptr && has_event_file(*list) && owner_of(*list) == &parent)
      raw_syscall(SYS_close, list->fd);
  }
}

}  // namespace reweave::engine

#include "engine/kernel/dispatch/polling.h"

#include <sys/select.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/time/time.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// The kernel's own ceiling for RLIMIT_NOFILE.
constexpr std::size_t kMostDescriptors = 1 << 20;

Link* link_of(int fd) {
  const Description* description = describe(fd);
  return description != nullptr ? description->link : closed_link(fd);
}

/// Sets `revents` as the recording has it, if the outside decides it.
void settle_events(Task& task, pollfd& entry, Description& description) {
  if (description.kind == FileKind::input || !is_external(description)) return;
  add_trait(trait::kUnmodelledOrder);
  entry.revents = static_cast<short>(observe(task, static_cast<std::uint16_t>(entry.revents)));
  catch_up([&] { return (ready_events(entry.fd, entry.events) & entry.revents) == entry.revents; });
}

/// The body of a step that polls. Returns how many are ready.
long look(Task& task, std::span<pollfd> entries) {
  for (const pollfd& entry : entries) {
    const Description* description = describe(entry.fd);
    if (description != nullptr && description->is_standard_input)
      use_standard_input(entry.fd, StandardInput::Demand::poll);
  }
  if (const long error = poll_now(entries); error < 0) return error;
  long count = 0;
  for (pollfd& entry : entries) {
    Link* link = link_of(entry.fd);
    if (link != nullptr && link != task.pending.object) record_also(task, *link, Access::write);
    Description* description = find_description(entry.fd);
    if (description != nullptr && link != nullptr) {
      settle_events(task, entry, *description);
      Description* peer = description->peer();
      if (entry.revents != 0 && peer != nullptr) order_acquire(task, peer->written);
    }
    count += entry.revents != 0 ? 1 : 0;
  }
  return count;
}

/// `count_ready` is given how many entries have events, and says how many of them the caller would report.
template <class Count>
long poll_until(const Call& call, std::span<pollfd> entries, VirtualTime deadline, Count count_ready) {
  Link* first = nullptr;
  for (const pollfd& entry : entries) {
    if (first == nullptr) first = link_of(entry.fd);
  }
  const bool may_wait = deadline > now();
  perform(call.task, {Op::poll, first, call.code});
  for (;;) {
    const long found = look(call.task, entries);
    if (const long count = found > 0 ? count_ready(found) : found; count != 0) {
      call.task.misses = 0;
      return count;
    }
    if (!may_wait) {
      // A signal that the call's mask lets in interrupts even a call that does not wait.
      if (call.signal_mask != nullptr && (all_pending_signals() & ~*call.signal_mask) != 0) {
        const long error = wait_for_descriptors(call, {Op::poll, entries, first, deadline});
        if (error == -EINTR || error == kRestart) return -EINTR;
      }
      note_miss(call.task, call.code);
      return 0;
    }
    if (deadline <= now()) return 0;
    record_failed_attempt(call.task);
    const long error = wait_for_descriptors(call, {Op::poll, entries, first, deadline});
    if (error == -EINTR || error == kRestart) return -EINTR;
  }
}

struct EntryBlock {
  EntryBlock* next;
  std::size_t capacity;
  pollfd* items;
};

}  // namespace

struct SpareEntries {
  EntryBlock* spare = nullptr;
};

namespace {

SpareEntries& spare_entries() { return *this_run().spare_entries; }

/// Room for the descriptors of one select. The run's memory is never freed, so it is used again.
class Entries {
 public:
  explicit Entries(std::size_t count) : block_(spare_entries().spare) {
    if (block_ != nullptr) spare_entries().spare = block_->next;
    if (block_ != nullptr && block_->capacity >= count) return;
    const std::size_t capacity = std::bit_ceil(std::max<std::size_t>(count, 16));
    block_ = &make_for_run<EntryBlock>(
        EntryBlock{nullptr, capacity, static_cast<pollfd*>(allocate_for_run(capacity * sizeof(pollfd)))});
  }
  ~Entries() { block_->next = std::exchange(spare_entries().spare, block_); }
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;

  void push(pollfd entry) { block_->items[size_++] = entry; }
  [[nodiscard]] std::span<pollfd> view() const { return {block_->items, size_}; }

 private:
  EntryBlock* block_;
  std::size_t size_ = 0;
};

/// One of select's three sets. It may be longer or shorter than an fd_set.
struct Bits {
  unsigned char* bytes;
  short asked;    ///< What to poll for.
  short reports;  ///< What puts a descriptor in the set.

  [[nodiscard]] bool has(int fd) const { return bytes != nullptr && (bytes[fd / 8] >> (fd % 8) & 1) != 0; }
  [[nodiscard]] bool shows(const pollfd& entry) const {
    return (entry.events & asked) != 0 && (entry.revents & reports) != 0;
  }
  void set(int fd, bool value) const {
    if (has(fd) && !value) bytes[fd / 8] &= static_cast<unsigned char>(~(1U << (fd % 8)));
  }
};

long select_until(const Call& call, VirtualTime deadline) {
  const int limit = call.get<int>(0);
  if (limit < 0) return -EINVAL;
  const std::array<Bits, 3> sets{Bits{call.get<unsigned char*>(1), POLLIN, POLLIN | POLLHUP | POLLERR},
                                 Bits{call.get<unsigned char*>(2), POLLOUT, POLLOUT | POLLERR},
                                 Bits{call.get<unsigned char*>(3), POLLPRI, POLLPRI}};
  // The kernel reads no further than its table of descriptors reaches, and callers rely on that.
  const int end = std::min(limit, std::max(highest_descriptor() + 1, FD_SETSIZE));
  Entries entries(static_cast<std::size_t>(end));
  for (int fd = 0; fd < end; ++fd) {
    int events = 0;
    for (const Bits& set : sets) events |= set.has(fd) ? set.asked : 0;
    if (events != 0) entries.push({fd, static_cast<short>(events), 0});
  }
  const long result = poll_until(call, entries.view(), deadline, [&](long /*found*/) -> long {
    long count = 0;
    for (pollfd& entry : entries.view()) {
      if ((entry.revents & POLLNVAL) != 0) return -EBADF;
      const long shown = std::ranges::count_if(sets, [&](const Bits& set) { return set.shows(entry); });
      // A hang-up that no set reports would end every wait at once. poll ignores a negative descriptor.
      if (entry.revents != 0 && shown == 0) entry.fd = ~entry.fd;
      count += shown;
    }
    return count;
  });
  if (result < 0) return result;
  for (const pollfd& entry : entries.view()) {
    for (const Bits& set : sets) set.set(entry.fd < 0 ? ~entry.fd : entry.fd, set.shows(entry));
  }
  return result;
}

timespec time_left(VirtualTime deadline) {
  return to_timespec(std::max(deadline - now(), Nanoseconds::zero()));
}

}  // namespace

long poll_descriptors(const Call& call) {
  const std::span entries(call.get<pollfd*>(0), call.get<unsigned>(1));
  if (entries.size() > kMostDescriptors) return -EINVAL;
  const auto all = [](long found) { return found; };
  if (call.number == SYS_poll)
    return poll_until(call, entries, deadline_in_milliseconds(call.get<int>(2)), all);
  auto* timeout = call.get<timespec*>(2);
  VirtualTime deadline;
  if (!read_timeout(timeout, deadline)) return -EINVAL;
  const long result = poll_until(call, entries, deadline, all);
  if (deadline != kNever) *timeout = time_left(deadline);
  return result;
}

long select_descriptors(const Call& call) {
  VirtualTime deadline = kNever;
  if (call.number == SYS_select) {
    auto* timeout = call.get<timeval*>(4);
    if (timeout != nullptr) {
      const timespec exact{timeout->tv_sec + timeout->tv_usec / 1'000'000,
                           timeout->tv_usec % 1'000'000 * 1000};
      if (!read_timeout(&exact, deadline)) return -EINVAL;
    }
    const long result = select_until(call, deadline);
    if (deadline != kNever) *timeout = {time_left(deadline).tv_sec, time_left(deadline).tv_nsec / 1000};
    return result;
  }
  auto* timeout = call.get<timespec*>(4);
  if (!read_timeout(timeout, deadline)) return -EINVAL;
  const long result = select_until(call, deadline);
  if (deadline != kNever) *timeout = time_left(deadline);
  return result;
}

}  // namespace reweave::engine

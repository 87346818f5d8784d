#include "engine/core/clock.h"

#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

/// The program's clocks count nanoseconds from 1970 in 64 bits. Their last second stands for "never".
VirtualTime end_of_time() {
  return VirtualTime{Nanoseconds::max() - settings().first_reading() - std::chrono::seconds(1)};
}

/// Timers that are no further apart than this may fire together, as under Linux's timer slack.
constexpr std::chrono::microseconds kMostSlack{500};

/// One reading uses at most this share of the time until the next timer.
constexpr int kReadingsToNextTimer = 256;

using Entry = VirtualTimers::Entry;

void put(std::uint32_t index, Entry entry) {
  this_run().clock.heap[index] = entry;
  entry.timer->heap_index = index;
}

void sift(std::uint32_t index, Entry entry) {
  while (index > 0 && entry.deadline < this_run().clock.heap[(index - 1) / 2].deadline) {
    put(index, this_run().clock.heap[(index - 1) / 2]);
    index = (index - 1) / 2;
  }
  for (std::uint32_t child = 2 * index + 1; child < this_run().clock.heap.size(); child = 2 * index + 1) {
    if (child + 1 < this_run().clock.heap.size() &&
        this_run().clock.heap[child + 1].deadline < this_run().clock.heap[child].deadline)
      ++child;
    if (this_run().clock.heap[child].deadline >= entry.deadline) break;
    put(index, this_run().clock.heap[child]);
    index = child;
  }
  put(index, entry);
}

/// The task whose timeout this is, or null.
const Task* sleeper_of(const Timer& timer) {
  const auto* task = static_cast<const Task*>(timer.owner);
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(&timer) - reinterpret_cast<std::uintptr_t>(task);
  return offset == offsetof(Task, timeout) ? task : nullptr;
}

/// In a crowd of sleepers the heap tells who runs next, and they have long since left the caches. The way
/// from a timer to its stack has several links, so each level of the heap is taken one link further than the
/// one below.
void prefetch_sleepers() {
  for (const Entry& entry : std::span(this_run().clock.heap.begin() + 3, 4)) {
    __builtin_prefetch(entry.timer);
    __builtin_prefetch(reinterpret_cast<const char*>(entry.timer) - offsetof(Task, timeout) +
                       offsetof(Task, fiber));
  }
  for (const Entry& entry : std::span(this_run().clock.heap.begin() + 1, 2)) {
    if (const Task* task = sleeper_of(*entry.timer)) __builtin_prefetch(task->fiber);
  }
  if (const Task* task = sleeper_of(*this_run().clock.heap[0].timer)) prefetch_fiber(*task->fiber);
}

/// Makes sleeps overshoot, and work take time. It stops short of the next timer, which only move_clock fires.
void charge_for_reading() {
  if (settings().reading_cost == Nanoseconds{} || settings().clock == Clock::strict) return;
  VirtualTimers& clock = this_run().clock;
  const Nanoseconds room = std::min(next_deadline(), end_of_time()) - clock.present;
  if (room <= Nanoseconds(1)) return;
  const Nanoseconds cost = std::min(settings().reading_cost, room / kReadingsToNextTimer + Nanoseconds(1));
  clock.present += cost;
  clock.slack = std::min<Nanoseconds>(clock.slack + cost, kMostSlack);
}

/// The latest deadline up to `limit` in the part of the heap below `index`.
VirtualTime latest_deadline(VirtualTime limit, std::uint32_t index = 0) {  // NOLINT(misc-no-recursion)
  const Vector<Entry>& heap = this_run().clock.heap;
  if (index >= heap.size() || heap[index].deadline > limit) return {};
  return std::max(
      {heap[index].deadline, latest_deadline(limit, 2 * index + 1), latest_deadline(limit, 2 * index + 2)});
}

void count_reading(Task& task, int change) {
  bubble().clock_readers -= task.free_readings != 0 ? 1 : 0;
  task.free_readings += static_cast<std::uint64_t>(change);
  bubble().clock_readers += task.free_readings != 0 ? 1 : 0;
}

}  // namespace

VirtualTime take_clock_reading(Task& task) {
  if (bubble().unfinished > 1 && !std::exchange(task.has_timed_wait, false)) count_reading(task, 1);
  charge_for_reading();
  return this_run().clock.present;
}

void note_timed_wait(Task& task) {
  task.has_timed_wait = true;
  if (task.free_readings != 0) count_reading(task, -1);
}

void arm(Timer& timer, VirtualTime deadline) {
  disarm(timer);
  timer.deadline = deadline;
  if (deadline == kNever) return;
  add_trait(trait::kUsedTimers);
  this_run().clock.heap.push({});
  sift(this_run().clock.heap.size() - 1, {deadline, &timer});
}

void disarm(Timer& timer) {
  if (!timer.armed()) return;
  const std::uint32_t index = std::exchange(timer.heap_index, Timer::kIdle);
  const Entry last = this_run().clock.heap.pop();
  if (index < this_run().clock.heap.size()) sift(index, last);
}

VirtualTime next_deadline() {
  return this_run().clock.heap.empty() ? kNever : this_run().clock.heap[0].deadline;
}

void move_clock(VirtualTime to, ClockMove reason) {
  if (const Nanoseconds slack = this_run().clock.slack; slack != Nanoseconds{} && next_deadline() <= to)
    to = std::max(to, latest_deadline(next_deadline() + slack));
  const VirtualTime from =
      std::exchange(this_run().clock.present, std::clamp(to, this_run().clock.present, end_of_time()));
  if (reason == ClockMove::past_spin) this_run().clock.cpu_time += this_run().clock.present - from;
  record({.kind = EventKind::clock,
          .flags = raw(reason),
          .value = static_cast<std::uint64_t>(this_run().clock.present.time_since_epoch().count())});
  if (reason == ClockMove::late) {
    ++lane().outcome.late_timers;
    lane().outcome.lateness += this_run().clock.present - from;
  }
  if (reason != ClockMove::past_spin) note_rest();
  if (next_deadline() > this_run().clock.present) return;
  note_progress();
  bubble().waker = Waker::clock;
  while (next_deadline() <= this_run().clock.present) {
    Timer& timer = *this_run().clock.heap[0].timer;
    disarm(timer);
    timer.fire(timer);
  }
  bubble().waker = Waker::task;
  if (this_run().clock.heap.size() > kFibersInCache) prefetch_sleepers();
}

Nanoseconds saturated(const timespec& time) {
  constexpr auto kMostSeconds = std::chrono::floor<std::chrono::seconds>(Nanoseconds::max()).count();
  if (time.tv_sec < 0) return Nanoseconds::zero();
  if (time.tv_sec >= kMostSeconds) return Nanoseconds::max();
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

VirtualTime deadline_after(Nanoseconds delay) {
  if (delay <= Nanoseconds::zero()) return this_run().clock.present;
  return delay >= end_of_time() - this_run().clock.present ? kNever : this_run().clock.present + delay;
}

VirtualTime deadline_after(const timespec& delay) { return deadline_after(saturated(delay)); }

VirtualTime deadline_at(const timespec& absolute) {
  const VirtualTime time{std::max(saturated(absolute) - settings().first_reading(), Nanoseconds::zero())};
  return time >= end_of_time() ? kNever : time;
}

timespec to_absolute(VirtualTime time) {
  return to_timespec(std::min(time, end_of_time()).time_since_epoch() + settings().first_reading());
}

}  // namespace reweave::engine

// The state of a channel, and the operations on it that need no waiting. select.cpp does the waiting.
//
// Whoever completes a transfer claims the other side's Selection and hands the value over, so waiters are
// served in order of arrival. A claimed Selection's other Waiters are stale, and are skipped until their
// owner takes them away.
//
// A timer's channel has no buffer: it is ready when its due time has come, and it is on the bubble's clock
// only while a task waits on it. When it fires, its tick is only *reserved* for the first waiter. Until that
// task runs, a sender or receiver on another of its cases may still claim it, so a value that ties with a
// timeout can win.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "engine/core/object.h"
#include "engine/library/boundary.h"
#include "reweave/detail/packed_value.h"

namespace reweave::engine {

using Case = reweave_case;
using Channel = reweave_channel;
using detail::Word;

struct Selection;

/// What stands for a channel in a run's trace. It outlives the channel.
struct ChannelObject : Object {
  bool destroyed = false;
};

/// One case of a Selection, queued on its channel.
struct Waiter {
  Selection* selection;
  Case* clause;
  Channel* channel;  ///< Null once it is out of the queue.
  Object* object;    ///< Null for a real thread.
  Waiter* previous;
  Waiter* next;
};

/// A task or thread that waits for any one of its cases. It lives on that one's stack.
struct Selection {
  Task* task = nullptr;
  std::span<Waiter> waiters;
  Case* taken = nullptr;
  bool has_reserved_tick = false;
  std::uint32_t signal = 0;  ///< What a real thread sleeps on.
  SyncClock order;
};

struct WaiterQueue {
  Waiter* front = nullptr;
  Waiter* back = nullptr;
};

struct Slot {
  Word value;
  SyncClock order;
};

}  // namespace reweave::engine

struct reweave_channel {
  enum class Kind : std::uint8_t { plain, timer, ticker };

  reweave::engine::Home home{};
  Kind kind = Kind::plain;
  bool closed = false;
  reweave::engine::WaiterQueue senders;
  reweave::engine::WaiterQueue receivers;

  /// Belongs to `object_run`, which for a channel made inside is `home`.
  reweave::engine::ChannelObject* object = nullptr;
  reweave::engine::Home object_run{};
  std::uint32_t generation = 0;  ///< See fork_generation.

  std::size_t capacity = 0;
  std::size_t size = 0;
  std::size_t head = 0;
  reweave::engine::Slot* slots = nullptr;
  void (*drop)(std::uint64_t) = nullptr;

  reweave::Time due = reweave::Time::max();
  bool running = false;  ///< A timer that never comes due is running all the same.
  reweave::Duration period = std::chrono::seconds(0);
  reweave::engine::Waiter* reserved_for = nullptr;
  reweave::engine::Timer alarm;

  std::atomic<std::uint32_t> references = 1;
  reweave_location made{};
  std::string name;

  [[nodiscard]] bool is_outside() const { return home == reweave::engine::Home::outside; }
  [[nodiscard]] bool is_timer() const { return kind != Kind::plain; }
};

namespace reweave::engine {

/// The caller owns the one reference. `drop` may be null.
Channel& make_channel(std::size_t capacity, void (*drop)(Word), std::string_view name, reweave_location made);

Text describe(const Channel& channel);
Message name_of(const Channel& channel);

/// Makes the channel's object for the present run. A null `channel` is nil.
ChannelObject& make_channel_object(Channel* channel);

inline ChannelObject& object_of(Channel* channel) {
  return channel != nullptr && channel->object_run == Home{run_epoch} ? *channel->object
                                                                      : make_channel_object(channel);
}

/// Throws unless the caller may use the channel.
inline void check_access(const Channel& channel, const Task* task, std::string_view action) {
  if (!channel.is_outside() && channel.home != home_of(task)) [[unlikely]]
    misuse_from_outside(action, describe(channel));
}

void report_destroyed();

/// Call after a switch point, before touching the channel again.
inline void check_alive(const ChannelObject& object) {
  if (object.destroyed) [[unlikely]]
    report_destroyed();
}

// The functions below need the BoundaryLock if the channel was made outside, or tasks_waiting_outside is not
// 0.

/// In a forked child, forgets the parent's threads that were waiting. Call it before any other use of a
/// channel that was made outside.
void drop_waiters_after_fork(Channel& channel);

inline WaiterQueue& queue_of(const Waiter& waiter) {
  return waiter.clause->sends ? waiter.channel->senders : waiter.channel->receivers;
}

inline void enqueue(Waiter& waiter) {
  WaiterQueue& queue = queue_of(waiter);
  waiter.previous = queue.back;
  waiter.next = nullptr;
  (queue.back != nullptr ? queue.back->next : queue.front) = &waiter;
  queue.back = &waiter;
}

inline void dequeue(Waiter& waiter) {
  WaiterQueue& queue = queue_of(waiter);
  (waiter.previous != nullptr ? waiter.previous->next : queue.front) = waiter.next;
  (waiter.next != nullptr ? waiter.next->previous : queue.back) = waiter.previous;
  waiter.channel = nullptr;
}

/// The first waiter that is not stale, or null. Not for timers, whose stale waiters must stay queued until
/// their owner calls update_timer.
inline Waiter* first_waiter(WaiterQueue& queue) {
  while (queue.front != nullptr && queue.front->selection->taken != nullptr) dequeue(*queue.front);
  return queue.front;
}

/// Makes `waiter`'s case the one that its Selection takes, and lets its owner go on. `task` is the caller.
void claim(Task* task, Waiter& waiter);

// Timers: see timer.cpp.

bool timer_is_ready(const Channel& timer);

/// Returns the value of a timer that is due.
Word take_tick(Channel& timer);

/// Call when a timer's due time or its waiters have changed.
void update_timer(Channel& timer);

/// If the timer has fired for a task that has not run yet, that task now has the value for good.
void deliver_reserved_tick(Task* task, Channel& timer);

}  // namespace reweave::engine

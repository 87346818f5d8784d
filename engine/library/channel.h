// The state of a channel, and the moves that need no waiting. select.cpp does the waiting.
//
// Whoever completes a transfer claims the other side's Selection and hands the value over, so waiters are
// served in order of arrival. A claimed Selection's other Waiters are stale, and are skipped until their
// owner takes them away.
//
// A timer's channel has no buffer: it is ready when its due time has come, and it is on the bubble's clock
// only while a task waits on it. When it fires it is only *promised* to the first waiter. Until that task
// runs, a sender or receiver on another of its cases may still claim it, so a value that ties with a timeout
// can win.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "engine/core/object.h"
#include "engine/library/boundary.h"
#include "reweave/detail/channel.h"

namespace reweave::engine {

using detail::Case;
using detail::Channel;
using detail::kNoCase;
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
  bool promised = false;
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

struct reweave::detail::Channel {
  enum class Kind : std::uint8_t { plain, timer, ticker };

  engine::Home home{};
  Kind kind = Kind::plain;
  bool closed = false;
  engine::WaiterQueue senders;
  engine::WaiterQueue receivers;

  /// Belongs to `object_run`, which for a channel made inside is `home`.
  engine::ChannelObject* object = nullptr;
  engine::Home object_run{};
  std::uint32_t generation = 0;  ///< See fork_generation.

  std::size_t capacity = 0;
  std::size_t size = 0;
  std::size_t head = 0;
  engine::Slot* slots = nullptr;
  void (*drop)(Word) = nullptr;

  Time due = Time::max();
  bool running = false;  ///< A timer that never comes due is running all the same.
  Duration period = std::chrono::seconds(0);
  engine::Waiter* promised_to = nullptr;
  engine::Timer alarm;

  std::atomic<std::uint32_t> references = 1;
  Location made{};
  std::string name;

  [[nodiscard]] bool is_outside() const { return home == engine::Home::outside; }
  [[nodiscard]] bool is_timer() const { return kind != Kind::plain; }
};

namespace reweave::engine {

/// How many tasks wait on channels of both sides at once. While any does, a real thread may claim it at any
/// moment, so even the channels made inside need the lock.
inline constinit std::uint32_t tasks_waiting_outside = 0;

Text describe(const Channel& channel);

/// The channel's object in the present run. A null `channel` is nil.
ChannelObject& introduce(Channel* channel);

inline ChannelObject& object_of(Channel* channel) {
  return channel != nullptr && channel->object_run == Home{run_epoch} ? *channel->object : introduce(channel);
}

/// Throws unless the caller may use the channel.
inline void check_access(const Channel& channel, const Task* task, std::string_view action) {
  if (!channel.is_outside() && channel.home != home_of(task)) [[unlikely]]
    trespass(action, describe(channel));
}

/// Call after a switch point, before touching the channel again.
void report_destroyed();
inline void check_alive(const ChannelObject& object) {
  if (object.destroyed) [[unlikely]]
    report_destroyed();
}

// For a channel made outside, or while tasks_waiting_outside, the rest need the lock.

/// Call first on a channel made outside.
void forget_vanished_threads(Channel& channel);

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

/// The first waiter that is not stale, or null. Not for timers, whose stale waiters must tend them.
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
void tend_timer(Channel& timer);

/// If the timer has fired for a task that has not run yet, that task now has the value for good.
void keep_promise(Task* task, Channel& timer);

}  // namespace reweave::engine

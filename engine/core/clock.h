// The bubble's clock and its timers.
#pragma once

#include <cstdint>
#include <ctime>

#include "engine/base/containers.h"
#include "engine/protocol/event.h"
#include "engine/protocol/ids.h"

namespace reweave::engine {

struct Task;

/// All the timers of one instant fire before any task runs again.
struct Timer {
  static constexpr std::uint32_t kIdle = 0xffffffff;

  /// Called by the scheduler, on no task in particular. It may wake or start tasks and set timers.
  void (*fire)(Timer&) = nullptr;
  void* owner = nullptr;
  VirtualTime deadline{};
  std::uint32_t heap_index = kIdle;

  [[nodiscard]] bool armed() const { return heap_index != kIdle; }
};

struct VirtualTimers {
  struct Entry {
    VirtualTime deadline;
    Timer* timer;
  };

  VirtualTime present{};
  /// What the program's CPU clocks read: the time that has passed while tasks kept running. Sleeping adds
  /// nothing.
  Nanoseconds cpu_time{};
  /// What readings have cost so far, up to a limit. Timers that only those readings have set apart fire
  /// together, so that their tasks still run in any order.
  Nanoseconds slack{};
  Vector<Entry> heap;
};

/// now(), after Settings::reading_cost. Call it through read_clock, in spin/repeats.h.
VirtualTime take_clock_reading(Task& task);

/// A timed wait reads the clock once to set its deadline, and once more to see whether that has passed.
void note_timed_wait(Task& task);

/// `deadline` must be after now(). kNever disarms.
void arm(Timer& timer, VirtualTime deadline);
void disarm(Timer& timer);

/// kNever if no timer is armed.
VirtualTime next_deadline();

/// Moves the clock forward, records that, and fires the timers that are due.
void move_clock(VirtualTime to, ClockMove reason);

/// Between zero and Nanoseconds::max().
Nanoseconds saturated(const timespec& time);

/// These saturate at kNever. A deadline in the past is kept as it is, or as the start of the run.
VirtualTime deadline_after(Nanoseconds delay);
VirtualTime deadline_after(const timespec& delay);
VirtualTime deadline_at(const timespec& absolute);

/// What the program's clocks read at `time`.
timespec to_absolute(VirtualTime time);

inline bool has_valid_nanoseconds(const timespec& time) {
  return time.tv_nsec >= 0 && time.tv_nsec < 1'000'000'000;
}

}  // namespace reweave::engine

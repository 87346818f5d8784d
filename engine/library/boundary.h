// The two sides of a bubble's boundary. What is made inside is only touched by tasks, one at a time. What is
// made outside is shared with real threads, and all of it is guarded by one lock.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/base/message.h"
#include "engine/base/text.h"
#include "engine/core/clock.h"
#include "engine/core/state.h"
#include "engine/core/task.h"
#include "engine/library/errors.h"
#include "reweave/detail/base.h"

namespace reweave::engine {

/// The run that something belongs to.
enum class Home : std::uint32_t { outside = 0 };

inline Home home_of(const Task* task) { return task != nullptr ? Home{run_epoch} : Home::outside; }

/// Throws UsageError for `action`, such as "send on", applied to `thing` from outside its bubble or its run.
[[noreturn]] void misuse_from_outside(std::string_view action, std::string_view thing);

/// As in "channel jobs (made at pool.cpp:12)". `name` may be empty.
Text describe(std::string_view kind, std::string_view name, const reweave_location& made);

/// An object's name for a note.
Message name_of_made(std::string_view kind, const reweave_location& made);

std::string_view file_name(const reweave_location& location);

/// Holds the lock, if `needed`. A task must not reach a switch point meanwhile.
class BoundaryLock {
 public:
  explicit BoundaryLock(bool needed = true) {
    if (needed) lock();
  }
  ~BoundaryLock() { unlock(); }
  BoundaryLock(const BoundaryLock&) = delete;
  BoundaryLock& operator=(const BoundaryLock&) = delete;

  void lock();
  void unlock() {
    if (held_) [[unlikely]]
      release();
  }

  /// For a real thread: lets go of the lock until wake_threads(word), or until the real clock reaches
  /// `deadline`. It may also return for no reason.
  void sleep(std::uint32_t& word, Time deadline = Time::max());

 private:
  void release();

  bool held_ = false;
};

/// Wakes the threads that sleep on `word`. Call with the lock held.
void wake_threads(std::uint32_t& word);

/// A number below `count`, for a real thread's select. Call with the lock held.
std::uint32_t pick_at_random(std::uint32_t count);

/// Changes in a forked child, where the threads that were waiting on something no longer exist.
std::uint32_t fork_generation();

Time real_now();

inline Time to_time(VirtualTime time) { return Time(time.time_since_epoch() + kStartOfTime); }

/// kNever for a time at the end of the clock.
inline VirtualTime to_virtual(Time time) { return deadline_after(time - to_time(now())); }

/// The time on the clock that `home` follows.
inline Time now_in(Home home) { return home == Home::outside ? real_now() : to_time(now()); }

}  // namespace reweave::engine

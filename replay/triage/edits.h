// The ways to make a schedule simpler, in the order that they are tried.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "replay/schedule/directives.h"

namespace reweave::replay {

/// What is done to a stretch of a schedule. In each case the default policy fills the gaps.
enum class Edit : std::uint8_t {
  catch_up,    ///< Drop it. Each task in it makes up for that in its next `run`, even if others have to help.
  drop_waits,  ///< As catch_up, and the waits in it no longer count towards where later `run`s stop.
  extend,      ///< Let each task in it run until it blocks.
  postpone,    ///< Drop all the directives of the tasks that first appear in it.
  drop,        ///< Drop it, and skip what then cannot be followed.
  // The rest apply to one directive.
  advance,        ///< Follow a preempting `run` at once by its task's next.
  to_next_timer,  ///< Make a `late` end at the next timer.
  halve,          ///< Bring a departure nearer to the ordinary outcome: halve its delay, or its alternative.
};

/// Schedules that each keep one preemption of `schedule` alone, and then let the other tasks run. In a large
/// program, a needless preemption often stays only because every smaller edit upsets what comes after it.
std::vector<Schedule> with_one_preemption(const Schedule& schedule);

/// Walks through the edits of a schedule: the whole of it, then halves, quarters and so on (Zeller and
/// Hildebrandt's delta debugging). It can be carried over to an edited schedule, to go on from the same
/// point.
class EditCursor {
 public:
  /// The next edit that changes `schedule`. Empty once every edit of it has been given.
  std::optional<Schedule> next(const Schedule& schedule);

  /// The last edit was accepted.
  [[nodiscard]] EditCursor after_success() const;

 private:
  static EditCursor starting(std::size_t length, bool is_polishing);

  /// Returns false at the end of a round.
  bool move_on(std::size_t length);

  std::size_t size_ = 0;  ///< Of a stretch. 0 before a round.
  Edit edit_{};
  std::size_t begin_ = 0;
  bool is_spent_ = false;
  bool has_gained_ = true;  ///< In this round, so another is due.
  /// Stretches without a departure are left for the last rounds, which make the rest easier to read.
  bool is_polishing_ = false;
};

}  // namespace reweave::replay

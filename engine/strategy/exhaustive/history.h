// The steps of the present run, what each touched, and which happen before which.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "engine/base/containers.h"
#include "engine/core/task.h"
#include "engine/strategy/exhaustive/path.h"

namespace reweave::engine::exhaustive {

/// Counts the steps that the search has seen, from 1. 0 is "none", and happens before everything.
using StepIndex = std::uint32_t;

/// A vector clock: for each task, the last of its steps that happens before something.
class VectorClock {
 public:
  VectorClock() = default;
  /// An empty past, in the run's memory, with room for so many tasks.
  static VectorClock make(std::size_t tasks);

  [[nodiscard]] StepIndex of(TaskId task) const { return raw(task) < last_.size() ? last_[raw(task)] : 0; }
  /// The latest step of any other task.
  [[nodiscard]] StepIndex latest_but(TaskId task) const;
  void add(const VectorClock& other);
  void add(TaskId task, StepIndex step) { last_[raw(task)] = step; }

 private:
  std::span<StepIndex> last_;
};

/// What the search could do at the node where a step was chosen.
struct ChoicePoint {
  std::uint32_t node = 0;
  MoveSet enabled;
  MoveSet asleep;
  bool may_switch = true;  ///< The bound on preemptions allows another move than the usual one.
  SearchObject first_unseen{};
};

struct Step {
  TaskId task{};
  Op op{};
  SearchObject object = SearchObject::none;  ///< The operation's own object.
  Code code = nullptr;
  /// Other steps can disable it. `gate` is then what must be open, if that is known.
  bool is_gated = false;
  const Gate* gate = nullptr;

  StepIndex previous = 0;  ///< The task's last step, or the one that spawned it.
  StepIndex waker = 0;     ///< The step without which it would still be parked.
  /// The first of the steps that the task has made since a switch to it, or since one would have been free.
  StepIndex stretch = 0;
  ChoicePoint at;

  bool failed = false;
  bool is_idle = false;  ///< It is part of an iteration of a loop that changed nothing.
  /// Listed, unless its touches depend on a choice or it ended the run.
  Footprint::Reach reach = Footprint::Reach::listed;
  std::span<const Touch> touches;
  VectorClock past;  ///< Includes itself.
};

/// One step's touch of one object.
struct Visit {
  StepIndex step = 0;
  Access access{};
  std::uint8_t gates_known = 0;  ///< Bits for SearchObjectState::gates, as they were before the step.
  std::uint8_t gates_open = 0;
  const Visit* earlier = nullptr;
  const Visit* earlier_write = nullptr;

  /// The next earlier visit that conflicts with an access.
  [[nodiscard]] const Visit* before(Access against) const {
    return against == Access::write ? earlier : earlier_write;
  }
};

struct SearchObjectState {
  ObjectKind kind{};
  const Visit* last = nullptr;
  const Visit* last_write = nullptr;
  std::array<const Gate*, 2> gates{};
};

class History {
 public:
  void begin(const SearchedRun& run);

  SearchObject number_of(ObjectId object);
  [[nodiscard]] SearchObject first_unseen() const { return static_cast<SearchObject>(objects_.size()); }
  [[nodiscard]] const SearchObjectState& state_of(SearchObject object) const { return objects_[raw(object)]; }

  /// The latest visit that conflicts with a touch.
  [[nodiscard]] const Visit* last_against(Touch touch) const {
    return touch.access == Access::write ? state_of(touch.object).last : state_of(touch.object).last_write;
  }

  /// The index that the next step will have.
  [[nodiscard]] StepIndex end() const { return steps_.size(); }
  [[nodiscard]] const Step& at(StepIndex index) const { return steps_[index]; }
  [[nodiscard]] bool precedes(StepIndex index, const VectorClock& past) const {
    return past.of(at(index).task) >= index;
  }
  /// The task's first step after `index`, or 0.
  [[nodiscard]] StepIndex next_of(TaskId task, StepIndex index) const;

  /// What happens before a step whatever it touches.
  [[nodiscard]] VectorClock own_past(const Step& step) const;
  /// The step's own past, and those of the earlier steps that it conflicts with.
  [[nodiscard]] VectorClock whole_past(const Step& step) const;

  /// From now on, each visit to the object notes whether this gate was open.
  void watch_gate(SearchObject object, const Gate& gate);
  /// Call before a step on the object is carried out.
  void read_gates(SearchObject object);
  void add(Step step);
  void mark_idle(StepIndex first);

  /// All that has happened comes before all that will, since the clock moved or the bubble settled.
  void begin_epoch() { epoch_ = end(); }
  /// The first step that could be reordered with the next.
  [[nodiscard]] StepIndex epoch() const { return epoch_; }

 private:
  const SearchedRun* run_ = nullptr;
  LastingVector<Step> steps_;
  LastingVector<SearchObjectState> objects_;
  Map<SearchObject> numbers_;
  std::array<LastingVector<StepIndex>, kMaxSearchedTasks> steps_by_task_;
  std::uint32_t tasks_ = 0;
  StepIndex epoch_ = 0;
  std::uint8_t gates_known_ = 0;
  std::uint8_t gates_open_ = 0;
};

}  // namespace reweave::engine::exhaustive

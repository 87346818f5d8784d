// What a strategy is told of its run, beyond the candidates of each pick. No strategy reads the engine's
// state in any other way, so a test can stand in for the run. worker/live_run.h has the real one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/task.h"
#include "engine/protocol/outcome.h"
#include "engine/protocol/settings.h"

namespace reweave::engine {

class RunView {
 public:
  struct Facts {
    const Settings& settings;
    const Outcome& outcome;  ///< So far.
    /// The steps at which more than one task was ready, and the choices at which a task could have departed.
    const std::uint64_t& choice_points;
    const Vector<Task*>& tasks;  ///< By TaskId. Null once finished.
  };

  [[nodiscard]] const Settings& settings() const { return facts_.settings; }
  [[nodiscard]] const Outcome& outcome() const { return facts_.outcome; }
  [[nodiscard]] std::uint64_t steps() const { return facts_.outcome.steps; }
  [[nodiscard]] std::uint64_t choice_points() const { return facts_.choice_points; }
  [[nodiscard]] const Vector<Task*>& tasks() const { return facts_.tasks; }

  /// How much further the clock may move in this run while tasks could run.
  [[nodiscard]] Nanoseconds lateness_left() const {
    return is_closing() ? Nanoseconds{} : std::max(settings().most_lateness() - outcome().lateness, {});
  }

  /// The body has returned, so the clock has stopped.
  [[nodiscard]] virtual bool is_closing() const = 0;
  [[nodiscard]] virtual VirtualTime now() const = 0;
  /// kNever if no timer is armed.
  [[nodiscard]] virtual VirtualTime next_deadline() const = 0;
  /// Saturates at kNever.
  [[nodiscard]] virtual VirtualTime deadline_after(Nanoseconds delay) const = 0;
  /// Fires the timers that are due, which may wake or start tasks.
  virtual void move_clock(VirtualTime to, ClockMove reason) = 0;

 protected:
  explicit RunView(const Facts& facts) : facts_(facts) {}
  ~RunView() = default;

 private:
  Facts facts_;
};

/// A value for each task of a run. Call add() from Picker::on_spawn.
template <class Value>
class PerTask {
 public:
  void add(const Value& value) { values_.push(value); }
  Value& operator[](const Task& task) const { return values_[raw(task.id)]; }

 private:
  Vector<Value> values_;
};

}  // namespace reweave::engine

// What an exhaustive search needs of its run, beyond what every strategy is told.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "engine/protocol/exploration.h"
#include "engine/spin/state_hash.h"
#include "engine/strategy/run_view.h"

namespace reweave::engine::exhaustive {

class SearchedRun : public RunView {
 public:
  /// The part of the search that this run continues.
  [[nodiscard]] exploration::Exploration& search() const { return search_; }

  /// The trace so far, encoded.
  [[nodiscard]] virtual std::span<const std::uint8_t> events() const = 0;
  [[nodiscard]] virtual ObjectKind kind_of(ObjectId object) const = 0;
  [[nodiscard]] virtual bool has_unfinished_tasks() const = 0;
  /// Several tasks of a whole program have read the clock, other than for a timed wait, or one has read it in
  /// a loop.
  [[nodiscard]] virtual bool may_compare_clock_readings() const = 0;
  /// Sets the flag that every reading of the clock sets, and returns what it was.
  virtual bool exchange_clock_was_read(bool was_read) = 0;

  /// Has LoopFinder::before_step called on the stack of `task`, which has been picked, before its step.
  virtual void show_loop_finder(Task& task) = 0;
  /// As in spin/state_hash.h.
  [[nodiscard]] virtual std::optional<std::uint64_t> hash_memory(const Task& task,
                                                                 const Frame& frame) const = 0;

  /// The run is over. `is_redundant`: it showed no new order. `ends_batch`: the supervisor is needed next.
  virtual void conclude(bool is_redundant, bool ends_batch) = 0;

 protected:
  SearchedRun(const Facts& facts, exploration::Exploration& search) : RunView(facts), search_(search) {}
  ~SearchedRun() = default;

 private:
  exploration::Exploration& search_;
};

}  // namespace reweave::engine::exhaustive

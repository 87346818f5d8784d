// The runs, and the ends of runs, that an exhaustive campaign makes outside its search.
#pragma once

#include <cstdint>

#include "engine/base/random_source.h"
#include "engine/core/picker.h"

namespace reweave::engine::exhaustive {

/// Brings a run to its end. It preempts only if the run goes on for long, or is known to have spinning tasks.
class Finisher {
 public:
  Task& pick(const Candidates& from, Task* current);
  void expect_spinners();

 private:
  std::uint64_t steps_ = 0;
  RandomSource random_{0};
};

}  // namespace reweave::engine::exhaustive

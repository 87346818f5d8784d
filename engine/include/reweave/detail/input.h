// A generator of inputs as the shared library sees it, which is without RapidCheck.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "reweave/detail/base.h"

namespace reweave::detail {

class InputSource {
 public:
  InputSource() = default;
  InputSource(const InputSource&) = delete;
  InputSource& operator=(const InputSource&) = delete;
  virtual ~InputSource() = default;

  /// Goes to the root of a tree of shrinks.
  virtual void start(std::uint64_t seed, int size) = 0;
  /// Goes down to the `index`-th shrink, or returns false if there is none.
  virtual bool descend(std::uint32_t index) = 0;
  /// Makes the value of the present node. Throws if the generator gives up.
  virtual void make() = 0;
  virtual std::string show() = 0;
};

/// For the root task: has `source` make this run's input, outside the schedule, and records which it was.
/// Returns false if there is no such input, so that the run has nothing to do.
REWEAVE_API bool draw_input(InputSource& source);

/// For the root task: says whether the body took its input or discarded it. Ends a campaign that takes none.
REWEAVE_API void settle_input(bool taken);

}  // namespace reweave::detail

// Every event of a run, one to a line.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <ostream>
#include <string>
#include <vector>

#include "report/analysis/names.h"
#include "report/wording/terminal.h"

namespace reweave::report {

struct StepFilter {
  /// Names, numbers or spawn paths. Empty for all tasks. The clock's events are always kept.
  std::vector<std::string> tasks;
  std::uint64_t first = 0;
  std::uint64_t last = std::numeric_limits<std::uint64_t>::max();
};

/// Calls `visit` for each moment that passes the filter. Throws recorder::Error if it names an unknown task.
void for_each_moment(const Names& names, const StepFilter& filter,
                     const std::function<void(const Moment&)>& visit);

void write_steps(std::ostream& out, const Names& names, const StepFilter& filter, const Style& style);

}  // namespace reweave::report

// A report as data. The text, JSON, HTML and JUnit forms are views of this one value.
// Its strings may hold any bytes that the program chose, so each view escapes them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "recorder/model/recording.h"
#include "report/analysis/frames.h"
#include "report/analysis/names.h"

namespace reweave::report {

struct Explanation {
  /// A sentence about one task with the stack that it is about: a crash, or one side of a race.
  struct Finding {
    std::string text;
    TaskId task = TaskId::none;
    Backtrace backtrace;
    bool is_related = false;  ///< It belongs to the finding before it.
  };

  struct Holding {
    TaskId task{};
    std::string object;
    Frame place;
  };

  /// A task that had not finished.
  struct Wait {
    TaskId task{};
    Blocking blocking{};
    std::string text;
    std::string object;
    std::vector<TaskId> waits_for;
    std::vector<Holding> holds;
    Backtrace backtrace;
  };

  /// The coroutines that were left at one co_await.
  struct Suspended {
    std::uint64_t count = 0;
    Frame place;
  };

  /// One line of the story.
  struct Row {
    StepNumber step{};
    TaskId task = TaskId::none;  ///< None for the clock.
    std::string text;
    Backtrace backtrace;
    bool is_between_steps = false;  ///< It is not that step, but came after it.
    bool is_critical = false;       ///< A preemption, departure or lost notify, or the ending.
  };

  struct Task {
    std::string name;
    std::string path;
    Frame started_at;
    bool finished = false;
  };

  std::string summary;
  std::vector<Finding> findings;
  std::vector<Wait> waits;  ///< The tasks that explain the most come first.
  std::vector<Suspended> coroutines;
  std::vector<TaskId> cycle;  ///< Each waits for the next, and the last for the first.
  std::vector<Row> story;
  std::vector<std::string> insights;
  std::vector<std::string> excerpts;
  std::vector<std::string> inputs;
  std::vector<std::string> remarks;
  std::vector<std::string> advice;
  std::map<TaskId, Task> tasks;  ///< Each task that is mentioned above.
};

Explanation explanation_of(const recorder::Run& run, const Names& names);

/// Where a failure is, in the user's source, such as "shop.cpp:33". Failures with one verdict and one cause
/// count as the same bug, whichever tasks met it. Needs a detailed run whose symbols are resolved.
std::string cause_of(const recorder::Run& run);

}  // namespace reweave::report

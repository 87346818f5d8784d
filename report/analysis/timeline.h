// A run laid out along its steps, for the HTML and Perfetto views. Step n lies between positions n - 1 and n.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/analysis/names.h"

namespace reweave::report {

struct Timeline {
  /// A longer run is cut to its last steps, where its ending is. The page takes about 15 bytes a step.
  static constexpr std::uint64_t kMaxSteps = 1'000'000;

  /// What a step or a wait is, shared by all that are alike.
  struct Caption {
    std::string text;
    const Backtrace* backtrace = nullptr;  ///< Never null. Lives as long as the Names.
  };

  struct Step {
    TaskId task{};
    std::uint32_t caption = 0;
    bool preempts = false;
  };

  enum class State : std::uint8_t { runnable, running, durable, external };

  struct Span {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    State state{};
    std::uint32_t caption =
        0;  ///< For a blocked state, what the task waits for. Otherwise the empty caption.
  };

  /// From the step that woke or spawned a task to that task's next step.
  struct Arrow {
    StepNumber from{};
    StepNumber to{};
    bool is_spawn = false;
  };

  /// A clock jump or a settle.
  struct Mark {
    std::uint64_t position = 0;
    bool is_settle = false;
    VirtualTime time{};
    std::string text;
  };

  /// Something that a machine does only now and then, such as holding the task up.
  struct Departure {
    std::uint64_t position = 0;
    TaskId task{};
    std::uint32_t caption = 0;
  };

  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  VirtualTime time_at_begin{};
  std::vector<Caption> captions;
  std::vector<Step> steps;
  std::vector<std::vector<Span>> lanes;  ///< By task. A span past `end` shows how the task was left.
  std::vector<Arrow> arrows;             ///< In the order of `to`.
  std::vector<Mark> marks;
  std::vector<Departure> departures;

  [[nodiscard]] const Step& step(StepNumber number) const { return steps.at(raw(number) - begin - 1); }
};

Timeline timeline_of(const Names& names, std::uint64_t max_steps = Timeline::kMaxSteps);

}  // namespace reweave::report

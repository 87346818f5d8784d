// What the parts of the engine do at each stage of a worker's life, in order. Their state needs no resetting,
// since each run gets a new Run and Process. These are the actions that reach outside that state.
#pragma once

#include <optional>

#include "engine/base/text.h"

namespace reweave::engine {

/// Once, before any worker is forked. Returns why the engine cannot work in this process, if so.
[[nodiscard]] std::optional<Text> prepare_factory();

/// In each worker, before its first run.
void prepare_worker();

/// Does what only the first run of a worker would, so that no run from its snapshot has to.
void prepare_snapshot();

/// Makes the run's state. No task exists yet.
void prepare_run();

/// In place of prepare_run, in a program that a process of the run has executed.
void prepare_executed_program();

}  // namespace reweave::engine

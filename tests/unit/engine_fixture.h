// Gives a test the engine's memory and a new run, inside the test's own process.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "engine/core/task.h"

namespace reweave::engine {

class EngineTest : public testing::Test {
 protected:
  void SetUp() override;

  /// Runs `body` as the root task, until all tasks have finished. The oldest ready task other than the root
  /// always goes next, so before each of the root's operations the others go as far as they can. A deadlock
  /// ends the process.
  static void run(std::function<void(Task&)> body);

  static Task& spawn(Task& parent, std::function<void(Task&)> body);

  /// Returns to the root when every other task is blocked or has finished.
  static void let_others_run(Task& root);
};

}  // namespace reweave::engine

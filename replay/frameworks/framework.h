// The test frameworks whose binaries can be split into tests.
#pragma once

#include <string>
#include <vector>

#include "recorder/model/recording.h"

namespace reweave::replay {

using Words = std::vector<std::string>;

struct ListedTest {
  std::string name;
  Words command;  ///< Runs it alone.
  bool is_disabled = false;
};

/// The tests that the command would run, in its order. Only a binary whose file shows a known framework is
/// started, and asked to list them. Any other is one test. Throws recorder::Error, also if there is none.
std::vector<ListedTest> list_tests(const recorder::Launch& launch);

}  // namespace reweave::replay

// A fixture for tests that start from a failure of a real program.
#pragma once

#include <gmock/gmock.h>

#include <sstream>
#include <string>

#include "tests/support/cli.h"

namespace reweave::test {

class Hunt : public CliTest {
 protected:
  /// The ID of the failure that `reweave run WORDS...` finds.
  std::string find(Words words, const Options& options = {}) const {
    words.insert(words.begin(), {"--seed", "1", "--jobs", "1", "--runs", "5000"});
    const Result found = cli("run", words, options);
    EXPECT_EQ(found.exit_code, 1) << found;
    return found["id"];
  }

  std::string find_deadlock() const { return find({"--", program("report/bank")}); }
};

/// "FILE:N" for the first line of tests/report/programs/FILE that holds `text`.
inline std::string line_with(const std::string& file, const std::string& text) {
  std::istringstream source(read_file(REWEAVE_SOURCE_DIR "/tests/report/programs/" + file));
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.find(text) != std::string::npos) return file + ":" + std::to_string(number);
  }
  throw std::invalid_argument(file + " has no " + text);
}

}  // namespace reweave::test

// A fixture for tests that type commands into the real gdb, under `reweave debug`.
#pragma once

#include "tests/report/hunt.h"

namespace reweave::test {

class GdbTest : public Hunt {
 protected:
  /// What gdb printed at its start, and then for each command.
  [[nodiscard]] Words session(Words arguments, const Words& commands, const Words& command_line = {}) const {
    const std::string separator = "-8<-";
    arguments.emplace_back("--batch");
    for (const std::string& command : commands)
      arguments.insert(arguments.end(), {"--ex", "echo " + separator, "--ex", command});
    arguments.insert(arguments.end(), command_line.begin(), command_line.end());
    const Result result = cli_text("debug", arguments, {.timeout = std::chrono::seconds(150)});
    EXPECT_EQ(result.exit_code, 0) << result;
    Words parts;
    for (std::size_t begin = 0; begin <= result.out.size();) {
      const std::size_t end = std::min(result.out.find(separator, begin), result.out.size());
      parts.push_back(result.out.substr(begin, end - begin));
      begin = end + separator.size();
    }
    parts.resize(commands.size() + 1);
    return parts;
  }
};

}  // namespace reweave::test

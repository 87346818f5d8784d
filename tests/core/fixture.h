// A fixture for tests of whole campaigns.
#pragma once

#include "tests/support/cli.h"

namespace reweave::test {

class CampaignTest : public CliTest {
 protected:
  /// The arguments of `run` for one of the area's programs: `command` is its name, such as "core/endings",
  /// and its arguments.
  static Words arguments(Words flags, const Words& command, int seed = 1) {
    flags.insert(flags.end(), {"--seed", std::to_string(seed), "--jobs", "1", "--no-history", "--"});
    flags.push_back(program(command.front()));
    flags.insert(flags.end(), command.begin() + 1, command.end());
    return flags;
  }

  Result hunt(const Words& flags, const Words& command, const Options& options = {}) const {
    return cli("run", arguments(flags, command), options);
  }

  [[nodiscard]] std::string report_of(const Result& run) const { return cli_text("show", {run["id"]}).out; }

  void expect_replay(const Result& run, const Options& options = {}) const {
    const Result again = cli("replay", {run["id"]}, options);
    EXPECT_EQ(again.exit_code, run.exit_code) << again;
    for (const char* key : {"verdict", "trace_hash", "steps", "preemptions", "tasks"}) {
      EXPECT_EQ(again[key], run[key]) << key;
    }
  }
};

}  // namespace reweave::test

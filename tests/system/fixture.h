#pragma once

#include <string>

#include "tests/support/cli.h"

namespace reweave::test {

class SystemTest : public CliTest {
 protected:
  /// `reweave run` of `command`, with a fixed seed, and `flags` such as {"--runs", "5"}.
  Result hunt(Words flags, const Words& command, const Options& options = {}) const {
    flags.insert(flags.end(), {"--no-history", "--seed", "1", "--"});
    flags.insert(flags.end(), command.begin(), command.end());
    return cli("run", flags, options);
  }

  /// For a test of children that are not part of the run.
  static Options native_children() { return {.environment = {{"REWEAVE_NATIVE_CHILDREN", "1"}}}; }

  [[nodiscard]] std::string report_of(const Result& run) const { return cli_text("show", {run["id"]}).out; }
  [[nodiscard]] std::string output_of(const Result& run) const {
    return cli_text("show", {run["id"], "--output"}).out;
  }

  /// Expects the verdict, and that the run's recording replays exactly.
  void expect_replayable(const Result& run, const std::string& verdict, const Options& options = {}) const {
    ASSERT_EQ(run["verdict"], verdict) << run << report_of(run);
    EXPECT_EQ(run["deterministic"], true) << run;
    const Result again = cli("replay", {run["id"]}, options);
    EXPECT_EQ(again["verdict"], verdict) << again;
    EXPECT_EQ(again["trace_hash"], run["trace_hash"]) << again;
  }
};

}  // namespace reweave::test

// What the tests of instrumented builds share.
#pragma once

#include <string>

#include "tests/support/cli.h"

namespace reweave::test {

class InstrumentedTest : public CliTest {
 protected:
  /// A campaign that is the same every time.
  [[nodiscard]] Result run(const Words& command, Words flags = {}, const Options& options = {}) const {
    flags.insert(flags.end(), {"--seed", "1", "--jobs", "1", "--no-history", "--"});
    flags.insert(flags.end(), command.begin(), command.end());
    return cli("run", flags, options);
  }

  void expect_replay(const Result& found) const {
    const Result again = cli("replay", {found["id"]});
    EXPECT_EQ(again["verdict"], found["verdict"]) << again;
    EXPECT_EQ(again["trace_hash"], found["trace_hash"]) << again;
  }

  /// Runs a command in `folder()`, and expects it to succeed without a word.
  void build(const Words& command) const {
    const Result result = run_command(command, {.directory = folder().path()});
    EXPECT_EQ(result.exit_code, 0) << result;
    EXPECT_EQ(result.err, "");
  }
};

/// The finding whose text starts with `heading`, and the `skipped`-th such, with its stack, as one string.
inline std::string finding(const Result& result, const std::string& heading, int skipped = 0) {
  for (const nlohmann::json& entry : result["findings"]) {
    if (entry["text"].get<std::string>().starts_with(heading) && skipped-- == 0) return entry.dump();
  }
  ADD_FAILURE() << "no finding starts with " << heading << "\n" << result;
  return {};
}

}  // namespace reweave::test

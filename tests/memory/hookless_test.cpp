// The order that code without hooks gives.
#include "tests/memory/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

/// The parameter says whether the library is shared or part of the executable.
class CodeWithoutHooks : public InstrumentedTest, public ::testing::WithParamInterface<std::string> {
 protected:
  [[nodiscard]] Result run_mode(const std::string& mode, Words flags = {"--runs", "60"}) const {
    return run({program("memory/beside_" + GetParam()), mode}, std::move(flags));
  }
};

INSTANTIATE_TEST_SUITE_P(Libraries, CodeWithoutHooks, ::testing::Values("shared", "static"),
                         [](const auto& kind) { return kind.param; });

TEST_P(CodeWithoutHooks, OrdersThroughWhatBothTasksUse) {
  for (const char* mode :
       {"lock", "polled_flag", "flag_read_with_hooks", "flag_raised_with_hooks", "count"}) {
    const Result result = run_mode(mode);
    EXPECT_EQ(result["verdict"], "pass") << mode << "\n" << result;
    expect_replay(result);
  }
  EXPECT_EQ(run_mode("lock", {"--runs", "10", "--races", "report"})["races"].size(), 0);
}

TEST_P(CodeWithoutHooks, OrdersThroughNothingElse) {
  for (const char* mode : {"other_flag", "flag_too_early", "own_count", "callback", "changed_unseen"}) {
    const Result found = run_mode(mode, {"--runs", "1", "--no-shrink"});
    EXPECT_EQ(found["verdict"], "race") << mode << "\n" << found;
    expect_replay(found);
  }
}

/// The instructions of a flag that is read once are those of a racy variable.
TEST_P(CodeWithoutHooks, LeavesOrderThroughPlainMovesUndecided) {
  for (const char* mode : {"flag", "plain_count"}) {
    const Result result = run_mode(mode);
    EXPECT_EQ(result["verdict"], "inconclusive") << mode << "\n" << result;
    EXPECT_THAT(finding(result, "reweave cannot tell"), HasSubstr("_" + GetParam()));
    expect_replay(result);
  }
}

TEST_P(CodeWithoutHooks, BoundsWhatALoadMaySee) {
  const Result fresh = run_mode("fresh_value", {"--runs", "500"});
  EXPECT_EQ(fresh["verdict"], "pass") << fresh;
  const Result stale = run_mode("stale_value", {"--runs", "500"});
  EXPECT_THAT(finding(stale, "stale read"), HasSubstr("[data]"));
}

using UnwatchedLibrary = InstrumentedTest;

TEST_F(UnwatchedLibrary, MakesARaceInconclusive) {
  const Result result =
      run({program("memory/beside_shared"), "lock"}, {}, {.environment = {{"REWEAVE_NO_TRAPS", "1"}}});
  EXPECT_EQ(result["verdict"], "inconclusive") << result;
  EXPECT_THAT(finding(result, "reweave cannot tell"), HasSubstr("libmemory_plain_shared.so"));
  EXPECT_THAT(finding(result, "data race"), HasSubstr("beside_library.c"));
}

}  // namespace
}  // namespace reweave::test

// Verdicts that depend on stacks, leaks, children, and calls that are not modelled.
#include <fstream>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Threads : public SystemTest {
 protected:
  Result explore(Words arguments, Words flags = {"--runs", "10"}, const Options& options = {}) {
    arguments.insert(arguments.begin(), program("system/threads"));
    flags.emplace_back("--no-shrink");
    return hunt(flags, arguments, options);
  }
};

TEST_F(Threads, AStackOverflowsWhereItDoesNatively) {
  for (const char* name : {"stack", "locking_stack"}) {
    SCOPED_TRACE(name);
    ASSERT_EQ(run_command({program("system/threads"), name, "54"}).exit_code, 0);
    expect_replayable(explore({name, "54"}), "pass");
    const Result overflow = explore({name, "76"});
    expect_replayable(overflow, "failure");
    EXPECT_THAT(report_of(overflow), HasSubstr("overflow"));
  }
}

TEST_F(Threads, AWaitForAsynchronousOutputIsExternal) {
  if (run_command({program("system/threads"), "has_aio"}).exit_code != 0) GTEST_SKIP() << "no io_setup";
  const Result run = explore({"completion"});
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Threads, OnlyACallThatMayWakeATaskPutsADeadlockInDoubt) {
  const Result doubtful = explore({"after_unknown_call"});
  expect_replayable(doubtful, "inconclusive");
  EXPECT_THAT(report_of(doubtful), HasSubstr("io_submit, which may yet wake one"));
  expect_replayable(explore({"after_known_call"}), "deadlock");
}

TEST_F(Threads, AChildHasTimeToAnswerOrToFinishItsSleep) {
  for (const char* name : {"silent_child", "sleeping_child"}) {
    const Result run = explore({name}, {"--runs", "1", "--hang-timeout", "400ms"}, native_children());
    EXPECT_EQ(run["verdict"], "pass") << run;
  }
}

TEST_F(Threads, TheClockDoesNotRaceAheadOfAChildAtWork) {
  for (const char* alarm : {"before", "after"}) {
    const Result run =
        explore({"busy_child", alarm}, {"--runs", "1", "--hang-timeout", "1s"}, native_children());
    EXPECT_EQ(run["verdict"], "pass") << run;
  }
}

class Leaks : public SystemTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Result explore(const std::string& name, const std::string& runs, const Options& options = {}) {
    return hunt({"--runs", runs, "--no-shrink"}, {program("system/" + GetParam()), name}, options);
  }
};

TEST_P(Leaks, ThatNeedOneOrderAreFound) {
  const Result run = explore("abandoned", "100");
  expect_replayable(run, "failure");
  EXPECT_THAT(report_of(run), AllOf(HasSubstr("the program leaked memory"), HasSubstr("// leaks")));
}

TEST_P(Leaks, AreNotWhatParkedTasksHold) {
  const Options moves_locals{.environment = {{"ASAN_OPTIONS", "detect_stack_use_after_return=1"}}};
  for (const char* name : {"return", "exit_from_thread", "check_early", "child"}) {
    const Result run = explore(name, "4", moves_locals);
    EXPECT_EQ(run["verdict"], "pass") << name << run << output_of(run);
  }
}

TEST_P(Leaks, FollowTheUsersOptions) {
  const std::string file = folder().path() / "suppressions";
  std::ofstream(file) << "leak:compute_answer\n";
  for (const std::string& options : Words{"detect_leaks=0", "suppressions=" + file}) {
    const Result run = explore("abandoned", "6", {.environment = {{"LSAN_OPTIONS", options}}});
    EXPECT_EQ(run["verdict"], "pass") << options << run;
  }
}

INSTANTIATE_TEST_SUITE_P(Sanitizer, Leaks, ::testing::Values("leaks_address", "leaks_leak"),
                         [](const auto& one) { return one.param; });

}  // namespace
}  // namespace reweave::test

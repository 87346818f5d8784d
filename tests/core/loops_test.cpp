// Loops that wait, work or sleep, in builds without hooks.
#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

constexpr const char* kOptimised = "core/loops_O2";

using Loops = CampaignTest;

TEST_F(Loops, WorkSeesAboutItsNativeTime) {
  for (const char* kind : {"locks", "yields", "readings"}) {
    const Result run = hunt({"--runs", "3"}, {kOptimised, "work", kind});
    EXPECT_EQ(run["verdict"], "pass") << run;
  }
}

TEST_F(Loops, WorkDoesNotEndALifetimeEarly) {
  const Result found = hunt({"--runs", "1", "--no-shrink"}, {kOptimised, "stale_entry", "readings"});
  EXPECT_EQ(found["verdict"], "failure") << found;
}

TEST_F(Loops, ATimerBeyondTheStepLimitIsReached) {
  const Result run =
      hunt({"--runs", "4", "--max-steps", "400000"}, {kOptimised, "busy_until_timer", "900000"});
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Loops, ABusyTaskDoesNotStarveTheExit) {
  const Result run = hunt({"--runs", "100", "--max-steps", "500000"}, {kOptimised, "exit_while_busy"});
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Loops, ALongComputationIsInconclusive) {
  const Result run = hunt({"--hang-timeout", "20ms"}, {kOptimised, "compute", "1000000000000"});
  EXPECT_EQ(run["verdict"], "inconclusive") << run;
  EXPECT_THAT(report_of(run), HasSubstr("still computing after 200 ms"));
}

TEST_F(Loops, AComputationMayUseAPolledInstruction) {
  const Result run = hunt({"--runs", "2"}, {kOptimised, "cancellable", "30000000"});
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_LT(run["steps"], 1000);
}

TEST_F(Loops, EndlessSleepIsAHangWithAShortRecording) {
  const Result found = hunt({"--hang-timeout", "100ms"}, {kOptimised, "sleep_for_ever"});
  ASSERT_EQ(found["verdict"], "hang") << found;
  EXPECT_THAT(found["waits"].dump(), HasSubstr("// endless sleep"));
  EXPECT_LT(found["steps"], 200);
  expect_replay(found);
}

TEST_F(Loops, APollerWaitsForASlowSleeper) {
  const Result run = hunt({"--runs", "1", "--hang-timeout", "100ms"}, {kOptimised, "poll_slow_task"});
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Loops, AnEmptyLoopIsAHangOnlyIfItIsWaitedFor) {
  EXPECT_EQ(hunt({"--runs", "2"}, {kOptimised, "empty_loop", "leave"})["verdict"], "pass");
  const Result found = hunt({"--no-shrink", "--hang-timeout", "100ms"}, {kOptimised, "empty_loop", "join"});
  ASSERT_EQ(found["verdict"], "hang") << found;
  EXPECT_THAT(found["waits"].dump(), HasSubstr("// empty loop"));
}

TEST_F(Loops, AnEndlessCountDoesNotHoldTheClock) {
  const Result run = hunt({"--runs", "2", "--max-steps", "100000"}, {kOptimised, "exit_while_counting"});
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_LT(run["steps"], 1000);
}

TEST_F(Loops, ABugBehindAWaitIsFoundAndPinned) {
  const Result found = hunt({}, {kOptimised, "flag_too_early", "bare"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  expect_replay(found);
  const Result verified =
      cli("verify", {found["id"], "--runs", "1", "--", program(kOptimised), "flag_too_early", "bare"});
  EXPECT_EQ(verified["reproduced"], true) << verified;
}

TEST_F(Loops, PollingUnderALockIsAWait) {
  const Result run = hunt({"--runs", "1"}, {kOptimised, "wait_for_sleeper", "locked"});
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_LT(run["steps"], 500'000);
  const Result found = hunt({"--no-shrink"}, {kOptimised, "wait_in_vain", "locked"});
  ASSERT_EQ(found["verdict"], "hang") << found;
  EXPECT_THAT(found["waits"].dump(), HasSubstr("// locked wait"));
  EXPECT_LT(found["steps"], 100'000);
}

class PlainWaits : public CampaignTest, public ::testing::WithParamInterface<const char*> {
 protected:
  static std::string build() { return std::string("core/loops_") + GetParam(); }
};

TEST_P(PlainWaits, GiveWayToOtherTasks) {
  for (const char* shape : {"bare", "pause", "counter", "limit", "back_off", "words", "call", "swap"}) {
    const Result run = hunt({"--runs", "10"}, {build(), "take_turns", shape});
    ASSERT_EQ(run["verdict"], "pass") << shape << run;
    EXPECT_EQ(run["deterministic"], true) << shape;
  }
}

TEST_P(PlainWaits, LetTimersFire) {
  for (const char* shape : {"call", "counter"}) {
    for (const char* mode : {"wait_for_sleeper", "wait_for_handler"}) {
      const Result run = hunt({"--runs", "3"}, {build(), mode, shape});
      EXPECT_EQ(run["verdict"], "pass") << mode << ' ' << shape << run;
    }
  }
}

TEST_P(PlainWaits, ThatNothingCanEndAreHangs) {
  for (const std::string shape : {"bare", "counter"}) {
    const Result found = hunt({"--no-shrink"}, {build(), "wait_in_vain", shape});
    ASSERT_EQ(found["verdict"], "hang") << found;
    EXPECT_THAT(found["waits"].dump(), HasSubstr("// " + shape + " wait"));
    EXPECT_LT(found["steps"], 1000);
    expect_replay(found);
  }
}

INSTANTIATE_TEST_SUITE_P(Builds, PlainWaits, ::testing::Values("O0", "O2"),
                         [](const auto& level) { return std::string(level.param); });

}  // namespace
}  // namespace reweave::test

#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using Shrinking = CampaignTest;

TEST_F(Shrinking, LeavesExactlyThePreemptionsThatTheBugNeeds) {
  for (const int needed : {1, 2, 3, 4}) {
    SCOPED_TRACE(needed);
    const Result found = hunt({"--strategy", "random", "--runs", "20000"},
                              {"search/orders", "alternate", std::to_string(needed)});
    ASSERT_EQ(found["verdict"], "failure") << found;
    EXPECT_EQ(found["preemptions"], needed);
    expect_replay(found);

    const Result original = cli("show", {found["shrunk_from"]});
    EXPECT_GT(original["preemptions"], 10);
    EXPECT_EQ(original["cause"], found["cause"]);
  }
}

TEST_F(Shrinking, DoesNotDependOnTheNumberOfTasks) {
  for (const char* name : {"search/stages", "search/mixed_state"})
    EXPECT_EQ(hunt({}, {name})["preemptions"], 1);
}

// Optimised, so that operations of different kinds lie a few bytes apart.
TEST_F(Shrinking, TellsNeighbouringOperationsApart) {
  for (int seed = 1; seed <= 16; ++seed) {
    const Result found =
        cli("run", {"--seed", std::to_string(seed), "--jobs", "1", "--", program("search/pool_lost_wakeup")});
    ASSERT_EQ(found["verdict"], "deadlock") << found;
    EXPECT_LE(found["preemptions"], 2) << found;
  }
}

TEST_F(Shrinking, KeepsOnlyTheSpuriousWakeupThatMatters) {
  const Result found = hunt({}, {"search/orders", "wait_without_loop"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_EQ(found["spurious_wakeups"], 1);
  EXPECT_EQ(found["preemptions"], 0);
}

TEST_F(Shrinking, CanBeTurnedOffAndCountsNoRuns) {
  const Words command{"search/orders", "alternate", "2"};
  const Result whole = hunt({"--strategy", "random", "--no-shrink"}, command);
  EXPECT_TRUE(whole["shrunk_from"].is_null());
  EXPECT_GT(whole["preemptions"], 10);
  EXPECT_EQ(hunt({"--strategy", "random"}, command)["runs"], whole["runs"]);
}

}  // namespace
}  // namespace reweave::test

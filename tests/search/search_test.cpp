#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Search : public CampaignTest {
 protected:
  /// A seed decides its campaign, so this is the same on every machine.
  [[nodiscard]] int mean_runs(Words flags, const Words& command) const {
    constexpr int kSeeds = 4;
    flags.insert(flags.end(), {"--no-shrink", "--runs", "3000"});
    int runs = 0;
    for (int seed = 1; seed <= kSeeds; ++seed) {
      const Result found = cli("run", arguments(flags, command, seed));
      EXPECT_EQ(found.exit_code, 1) << found;
      runs += found["runs"].get<int>();
    }
    return runs / kSeeds;
  }
};

TEST_F(Search, EveryStrategyFindsAShallowBugAndPassesACorrectProgram) {
  for (const char* strategy : {"portfolio", "random", "sticky", "pct", "pos", "surw", "guided"}) {
    SCOPED_TRACE(strategy);
    EXPECT_EQ(hunt({"--strategy", strategy, "--no-shrink"}, {"search/orders", "alternate", "1"})["verdict"],
              "failure");
    const Result run = hunt({"--strategy", strategy, "--runs", "60"}, {"search/orders", "correct"});
    EXPECT_EQ(run["verdict"], "pass") << run;
    EXPECT_GT(run["distinct_schedules"], 40);
  }
}

TEST_F(Search, GuidanceDoesNotKeepTasksBackingOffForEver) {
  for (const char* name : {"back_off_mutexes", "back_off_semaphores"}) {
    const Result run =
        hunt({"--strategy", "guided", "--runs", "4000", "--max-steps", "100000", "--no-shrink"},
             {"search/orders", name});
    EXPECT_EQ(run["verdict"], "pass") << name << ": " << run["summary"];
  }
}

TEST_F(Search, TheDefaultFindsOneOrderAmongAHundredTasks) {
  EXPECT_LE(mean_runs({}, {"search/stages"}), 56);
  EXPECT_LE(mean_runs({}, {"search/mixed_state"}), 30);
}

TEST_F(Search, SurwFindsOneOrderAmongTen) {
  EXPECT_LE(mean_runs({"--strategy", "surw"}, {"search/mixed_state_10"}), 80);
}

TEST_F(Search, ALockCycleInAPassingRunIsAimedAt) {
  EXPECT_LE(mean_runs({}, {"search/orders", "ring", "20"}), 5);
}

TEST_F(Search, AnExitMostlyWaitsForOtherTasksButNotAlways) {
  const Result run = hunt({"--strategy", "random", "--keep-going", "--no-shrink", "--runs", "40"},
                          {"search/orders", "leave_early"});
  ASSERT_EQ(run["verdict"], "failure") << run;
  EXPECT_THAT(run["failures"][0]["count"].get<int>(), AllOf(::testing::Gt(20), ::testing::Lt(40)));
}

TEST_F(Search, OnlyLatenessFindsASleepUsedAsSynchronisation) {
  EXPECT_THAT(
      cli_text("run", arguments({"--runs", "100", "--clock", "relaxed"}, {"search/sleep_as_sync"})).out,
      AllOf(HasSubstr("PASS"), HasSubstr("Met and not varied: lateness")));
  EXPECT_THAT(cli_text("run", arguments({"--runs", "5"}, {"search/orders", "correct"})).out,
              Not(HasSubstr("lateness")));

  const Result found = hunt({"--clock", "late"}, {"search/sleep_as_sync"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_EQ(found["late_timers"], 1);
  EXPECT_THAT(
      found["insights"].dump(),
      ContainsRegex("least 100 ms late; the sleep at sleep_as_sync.cpp:[0-9]+ is used as synchronisation"));
  expect_replay(found);
  EXPECT_EQ(hunt({"--clock", "late", "--runs", "200"}, {"search/sleep_as_sync_fixed"})["verdict"], "pass");
}

TEST_F(Search, FromAFailureBeginsWithIt) {
  const Words command{"search/orders", "alternate", "3"};
  const Result found = hunt({"--runs", "5000", "--no-shrink"}, command);
  ASSERT_GT(found["runs"], 1) << found;
  const Result again = hunt({"--from", found["id"], "--no-shrink"}, command);
  EXPECT_EQ(again["runs"], 1) << again;
  EXPECT_EQ(again["trace_hash"], found["trace_hash"]);
}

TEST_F(Search, FromAPassReachesAFailureNearby) {
  const Words command{"search/orders", "alternate", "2"};
  const Result passed = hunt({"--runs", "1"}, command);
  ASSERT_EQ(passed["verdict"], "pass") << passed;
  const Result found = hunt({"--from", passed["id"], "--runs", "5000", "--no-shrink"}, command);
  EXPECT_EQ(found["verdict"], "failure") << found;
  EXPECT_GT(found["runs"], 1);
}

TEST_F(Search, KeepGoingGroupsFailuresByCauseAndGivesTheirRates) {
  const Result run = hunt({"--keep-going", "--runs", "300"}, {"search/orders", "two_bugs"});
  EXPECT_EQ(run["runs"], 300);
  const nlohmann::json failures = run["failures"];
  ASSERT_EQ(failures.size(), 2) << run;
  EXPECT_NE(failures[0]["cause"], failures[1]["cause"]);
  std::vector<int> preemptions;
  for (const nlohmann::json& failure : failures) {
    EXPECT_GT(failure["count"], 1);
    EXPECT_DOUBLE_EQ(failure["rate"].get<double>(), failure["count"].get<double>() / 300);
    EXPECT_EQ(cli("replay", {failure["id"]})["cause"], failure["cause"]);
    preemptions.push_back(failure["preemptions"]);
  }
  EXPECT_THAT(preemptions, ::testing::UnorderedElementsAre(0, 1));
}

TEST_F(Search, APassSaysWhetherItWasStillFindingNewOrders) {
  EXPECT_EQ(hunt({"--runs", "1"}, {"search/orders", "correct"})["still_finding"], true);
  EXPECT_EQ(hunt({"--runs", "400"}, {"search/orders", "correct"})["still_finding"], false);
}

}  // namespace
}  // namespace reweave::test

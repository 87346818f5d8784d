#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct Bug {
  std::string name;
  std::string verdict;
  std::string in_report;
  std::vector<std::string> flags;
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

class KnownBug : public CampaignTest, public ::testing::WithParamInterface<Bug> {
 protected:
  Options silent_input_{.keep_input_open = true};
};

TEST_P(KnownBug, IsFoundExplainedAndReplayed) {
  Words flags = GetParam().flags;
  flags.insert(flags.end(), {"--runs", "5000", "--hang-timeout", "200ms"});
  const Result found = hunt(flags, {"core/" + GetParam().name}, silent_input_);
  ASSERT_EQ(found["verdict"], GetParam().verdict) << found;
  EXPECT_EQ(found.exit_code, 1);
  EXPECT_THAT(report_of(found), AllOf(HasSubstr(GetParam().in_report), HasSubstr(GetParam().name + ".cpp:")));
  expect_replay(found);
}

class DestroyedPrimitive : public CampaignTest {};

/// The example's own assertion may fail first, so this looks at each of its failures.
TEST_F(DestroyedPrimitive, IsNamedWhenItIsUsed) {
  const Result found = hunt({"--keep-going", "--runs", "300"}, {"core/notify_after_destroy"});
  std::string reports;
  for (const auto& failure : found["failures"]) reports += cli_text("show", {failure["id"]}).out;
  EXPECT_THAT(reports, HasSubstr("destroyed"));
}

TEST_P(KnownBug, IsGoneFromItsFixedTwin) {
  Words flags = GetParam().flags;
  flags.insert(flags.end(), {"--runs", "200"});
  const Result run = hunt(flags, {"core/" + GetParam().name + "_fixed"}, silent_input_);
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_EQ(run["runs"], 200);
}

INSTANTIATE_TEST_SUITE_P(
    Examples, KnownBug,
    ::testing::Values(Bug{"philosophers", "deadlock", "forks[4]", {}},
                      Bug{"pool_lost_wakeup", "deadlock", "notif", {}},
                      Bug{"notify_after_destroy", "failure", "in WakeCaller", {}},
                      Bug{"stdin_reader", "hang", "standard input", {}},
                      Bug{"spin_forever", "hang", "spin", {}},
                      Bug{"outside_holds_clock", "hang", "clock", {"--clock", "strict"}}));

class CorrectProgram : public CampaignTest, public ::testing::WithParamInterface<const char*> {};

TEST_P(CorrectProgram, PassesAndRepeatsItself) {
  const Result run = hunt({"--runs", "150"}, {std::string("core/") + GetParam()}, {.keep_input_open = true});
  ASSERT_EQ(run["verdict"], "pass") << run;
  EXPECT_EQ(run["deterministic"], true) << run;
  expect_replay(run);
}

INSTANTIATE_TEST_SUITE_P(Library, CorrectProgram,
                         ::testing::Values("thread_locals", "exceptions_in_flight", "std_toolbox",
                                           "ttl_cache", "idle_worker", "spin_wait"));

using Verdicts = CampaignTest;

TEST_F(Verdicts, EveryKindOfDeathKeepsItsScheduleAndOutput) {
  for (const auto& [how, cause] : std::map<std::string, std::string>{{"segfault", "SIGSEGV"},
                                                                     {"abort", "SIGABRT"},
                                                                     {"throw", "out of order"},
                                                                     {"exit", "status 7"},
                                                                     {"kill", "SIGKILL"},
                                                                     {"overflow", "Stack overflow"}}) {
    SCOPED_TRACE(how);
    const Result found = hunt({}, {"core/endings", how});
    ASSERT_EQ(found["verdict"], "failure") << found;
    EXPECT_THAT(report_of(found), HasSubstr(cause));
    EXPECT_THAT(found["output"].get<std::string>(), HasSubstr("the second went first"));
    expect_replay(found);
  }
}

TEST_F(Verdicts, OnlyTheFailingRunsOutputIsShown) {
  const Result found =
      cli_text("run", arguments({"--keep-going", "--runs", "50"}, {"core/endings", "segfault"}));
  EXPECT_THAT(found.out, AllOf(HasSubstr("the second went first"), Not(HasSubstr("in order")),
                               HasSubstr("endings.cpp:"), HasSubstr("replay: reweave replay ")));
  EXPECT_EQ(found.err, "");
}

TEST_F(Verdicts, AThreadHasItsUsualStack) {
  EXPECT_EQ(hunt({"--runs", "3"}, {"core/endings", "deep"})["verdict"], "pass");
}

TEST_F(Verdicts, ARunThatUsesUpItsStepsIsAHang) {
  const Result found = hunt({"--max-steps", "500"}, {"core/endings", "endless"});
  ASSERT_EQ(found["verdict"], "hang") << found;
  EXPECT_THAT(report_of(found), HasSubstr("--max-steps"));
  expect_replay(found);
}

TEST_F(Verdicts, APassSaysWhatItCovered) {
  EXPECT_THAT(cli_text("run", arguments({"--runs", "40"}, {"core/philosophers_fixed"})).out,
              AllOf(HasSubstr("PASS: 40 runs"), HasSubstr("distinct schedules"), HasSubstr("6 tasks"),
                    HasSubstr("were switch points, but other loads and stores were not")));
  EXPECT_THAT(cli_text("run", arguments({"--runs", "5"}, {"core/endings", "alone"})).out,
              HasSubstr("no orders to explore"));
}

TEST_F(Verdicts, TheCrashInStockLevelDbIsFoundAndShrunk) {
  const Result found = hunt({"--runs", "5000"}, {"core/leveldb_compact"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_THAT(report_of(found), AllOf(HasSubstr("SIGSEGV"), HasSubstr("libleveldb")));
  EXPECT_LE(found["preemptions"], 4);
  expect_replay(found);
}

}  // namespace
}  // namespace reweave::test

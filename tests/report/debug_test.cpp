// `reweave debug`, with the real gdb.
#include "tests/report/gdb.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Debug : public GdbTest {
 protected:
  const std::string second_lock_ = line_with("bank.h", "lock_guard second");
};

TEST_F(Debug, StopsAtTheFailureAndShowsEachParkedTask) {
  const Words said =
      session({find_deadlock()}, {"reweave tasks", "reweave stack main", "reweave apply payer#1 print from",
                                  "reweave apply 2 print from", "reweave apply 1 print $tls(bank::receipt)",
                                  "reweave apply 2 print $tls(bank::receipt)"});
  EXPECT_THAT(said[0], HasSubstr("reweave: deadlock after step"));
  EXPECT_THAT(said[1], AllOf(ContainsRegex("payer#1 +blocked +lock bank::accounts.1..mutex +" + second_lock_),
                             ContainsRegex("main +blocked +join payer#1")));
  EXPECT_THAT(said[2], AllOf(HasSubstr(line_with("bank.h", "payer.join")), Not(HasSubstr("reweave::"))));
  EXPECT_EQ(Words(said.begin() + 3, said.end()), (Words{"$1 = 0\n", "$2 = 1\n", "$3 = 70\n", "$4 = 71\n"}));
}

TEST_F(Debug, MovesBetweenSwitchesAndKeepsBreakpointsWhileTimePasses) {
  const std::string id = find({"--hang-timeout", "200ms", "--", program("report/bank")});
  std::vector<int> switches;
  int task = 0;
  for (const auto& line : cli("show", {id, "--steps"}).json()) {
    if (line["kind"] == "step" && std::exchange(task, line["task"]) != line["task"])
      switches.push_back(line["step"]);
  }
  std::erase(switches, 2);
  ASSERT_GE(switches.size(), 2);
  const auto is_next = [](int step) { return HasSubstr("step " + std::to_string(step) + " is next"); };
  const Words said =
      session({id, "--at", "2"}, {"reweave next", "reweave next", "reweave back", "break " + second_lock_,
                                  "continue", "shell sleep 0.6", "reweave goto end"});
  EXPECT_THAT(said[0], is_next(2));
  EXPECT_THAT(said[1], is_next(switches[0]));
  EXPECT_THAT(said[2], is_next(switches[1]));
  EXPECT_THAT(said[3], is_next(switches[0]));
  EXPECT_THAT(said[5], AllOf(HasSubstr("Breakpoint 1"), HasSubstr(second_lock_)));
  EXPECT_THAT(said[7], HasSubstr("reweave: deadlock after step"));
  EXPECT_THAT(cli("debug", {id, "--at", "9999"}).err, HasSubstr("there is no step 9999"));
}

TEST_F(Debug, FollowsTheScheduleInAChangedProgramOrRefuses) {
  const std::string id = find_deadlock();
  EXPECT_THAT(session({id}, {}, {"--", program("report/bank_logging")})[0],
              HasSubstr("reweave: deadlock after step"));
  const Result fixed = cli("debug", {id, "--batch", "--", program("report/bank"), "fixed"});
  EXPECT_EQ(fixed.exit_code, 3);
  EXPECT_EQ(fixed["verdict"], "inconclusive");
}

TEST_F(Debug, StopsInTheUsersFrameOfAFailedAssertion) {
  const std::string id = find({"--", program("report/mishaps"), "window"});
  EXPECT_THAT(session({id}, {"frame"})[1], HasSubstr(line_with("mishaps.cpp", "[check]")));
}

TEST_F(Debug, PassesOverTheEnginesOwnFaultsAndStopsAtARealOne) {
  const Words said = session({find({"--", program("report/mishaps"), "fault"})}, {});
  EXPECT_THAT(said[0], AllOf(HasSubstr("reweave: failure after step"), HasSubstr("SIGSEGV"),
                             HasSubstr(line_with("mishaps.cpp", "[fault]"))));
}

TEST_F(Debug, ALeakInALibraryTestIsExplainedPinnedAndDebugged) {
  const std::string pipeline = program("report/pipeline");
  const std::string id = run_command({pipeline}, {.environment = {{"REWEAVE_ARCHIVE", archive()}}}).out;
  const std::string send = line_with("pipeline.cpp", "[send]");
  EXPECT_THAT(cli_text("show", {id}).out,
              AllOf(HasSubstr("LEAK"), HasSubstr("task#1 waits to send on channel replies"), HasSubstr(send),
                    HasSubstr("Passes if main looks at quit (" + line_with("pipeline.cpp", "[look]") +
                              ") before task#2 sends")));
  ASSERT_EQ(cli("export", {id, "--format", "schedule", "-o", "leak.schedule"}).exit_code, 0);
  EXPECT_THAT(read_file(folder() / "leak.schedule"), Not(HasSubstr("/")));
  EXPECT_EQ(cli("verify", {"leak.schedule", "--", pipeline})["reproduced"], true);
  const Words said = session({"leak.schedule"}, {"reweave stack 1"}, {"--", pipeline});
  EXPECT_THAT(said[0], HasSubstr("reweave: leak after step"));
  EXPECT_THAT(said[1], HasSubstr(send));
}

TEST_F(Debug, RepeatsInputThatStayedOpenEachTime) {
  const std::string id = find({"--hang-timeout", "100ms", "--", program("report/mishaps"), "read"},
                              {.input = "hello", .keep_input_open = true});
  for (const std::string& stop : session({id}, {"reweave goto end"})) {
    EXPECT_THAT(stop, AllOf(HasSubstr("reweave: hang after step"), HasSubstr("read_in_vain ()")));
  }
}

}  // namespace
}  // namespace reweave::test

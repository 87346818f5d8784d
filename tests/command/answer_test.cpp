// What happens around a program is not taken for its verdict, and no verdict is lost.
#include <csignal>

#include "tests/command/fixture.h"

namespace reweave::test {
namespace {

using Answer = ShellTest;

TEST_F(Answer, AnEarlierJunitFileDoesNotOutliveAnError) {
  hunt("--junit result.xml -- scene good");
  ASSERT_THAT(contents("result.xml"), Not(HasSubstr("<error")));
  for (const std::string rest : {"-- ./missing", "--jobs none -- scene good"}) {
    write("result.xml", "<testsuites/>");
    EXPECT_EQ(hunt("--junit result.xml " + rest).exit_code, 2);
    EXPECT_THAT(contents("result.xml"), HasSubstr("<error")) << rest;
  }
}

TEST_F(Answer, AnInterruptedCampaignIsAJunitError) {
  for (const int signal : {SIGINT, SIGKILL}) {
    shell("rm -f pid result.xml");
    Process run({"reweave", "run", "--junit", "result.xml", "--", "scene", "compute", "pid"}, surroundings());
    std::ignore = await_pid("pid");
    run.signal_group(signal);
    run.wait();
    EXPECT_THAT(contents("result.xml"), HasSubstr("<error")) << signal;
  }
}

TEST_F(Answer, TheTestsOwnReportDescribesTheReportedRun) {
  EXPECT_EQ(hunt("-- lost_update_gtest --gtest_output=xml:own.xml")["verdict"], "failure");
  EXPECT_THAT(contents("own.xml"), HasSubstr("failures=\"1\""));
}

TEST_F(Answer, AWorkerThatIsKilledFromOutsideIsNoBug) {
  Process run({"reweave", "run", "--json", "--runs", "5", "--", "scene", "compute", "pid"}, surroundings());
  kill(await_pid("pid"), SIGKILL);
  const Result result = run.wait();
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_THAT(result["caveats"].dump(), HasSubstr("killed a run"));
}

TEST_F(Answer, TerminatingEveryProcessStillGivesTheReport) {
  Process run({"reweave", "run", "--json", "--", "scene", "compute", "pid"}, surroundings());
  std::vector<pid_t> tree{await_pid("pid")};
  while (tree.back() != run.pid()) {
    const std::string status = read_file("/proc/" + std::to_string(tree.back()) + "/status");
    tree.push_back(std::stoi(status.substr(status.find("PPid:") + 5)));
    ASSERT_NE(tree.back(), getpid());
    ASSERT_GT(tree.back(), 1);
  }
  std::ranges::reverse(tree);
  for (const pid_t pid : tree) kill(pid, SIGTERM);
  const Result result = run.wait();
  EXPECT_EQ(result["verdict"], "inconclusive") << result;
  EXPECT_EQ(result["interrupted"], true);
}

TEST_F(Answer, WhatAnEarlierRunLeftIsNamedAndIsNoBug) {
  const Result result = hunt("-- scene lock");
  EXPECT_EQ(result["verdict"], "inconclusive") << result;
  EXPECT_THAT(result["summary"].get<std::string>(), HasSubstr("/lock"));
}

TEST_F(Answer, AProgramWithoutThreadsThatChangesFilesRunsOnce) {
  const Result result = hunt("-- mkdir d");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_EQ(result["runs"], 1);
}

TEST_F(Answer, ABugThatLeavesAFileKeepsItsFirstCause) {
  const Result result = hunt("-- scene lock-on-bug");
  EXPECT_EQ(result["verdict"], "failure") << result;
  EXPECT_THAT(result.out, HasSubstr("total == 2"));
}

TEST_F(Answer, AProgramNamedAloneKeepsTheRecordedArguments) {
  const std::string id = find_bug("-- scene bug");
  shell("cp $(which scene) rebuilt; reweave export --format schedule -o pin " + id);
  EXPECT_EQ(shell("reweave verify --json " + id + " -- ./rebuilt")["reproduced"], true);
  EXPECT_EQ(shell("reweave verify --json pin -- ./rebuilt")["reproduced"], true);
  EXPECT_EQ(shell("reweave replay --json " + id + " -- ./rebuilt")["verdict"], "failure");
  EXPECT_EQ(shell("reweave debug --json --batch " + id + " -- ./rebuilt")["verdict"], "failure");
  EXPECT_EQ(shell("reweave verify --json --runs 20 " + id + " -- ./rebuilt good")["verdict"], "pass");
}

TEST_F(Answer, VerifyDoesNotTakeAnotherFailureForTheRecordedOne) {
  const std::string id = find_bug("-- scene bug");
  EXPECT_THAT(shell("reweave verify " + id).out, HasSubstr("Still there"));
  EXPECT_THAT(shell("reweave verify " + id + " -- scene always").out,
              ::testing::AllOf(HasSubstr("another bug"), Not(HasSubstr("Still there"))));
}

TEST_F(Answer, VerifyMakesFreshRunsFromItsFirstFew) {
  const std::string id = find_bug("-- scene bug");
  // With a time and no count of runs, a slow test gets no further than this.
  const Result result = shell("reweave verify --json --time 1h --runs 12 " + id + " -- scene good");
  EXPECT_GT(result["fresh_runs"], result["nearby_runs"]) << result;
  EXPECT_GT(result["nearby_runs"], 0);
}

TEST_F(Answer, TimeEndsARunThatWouldNeverEnd) {
  const Result result = shell("reweave run --json --time 100ms --hang-timeout 1h -- scene compute pid");
  EXPECT_EQ(result["verdict"], "inconclusive") << result;
}

TEST_F(Answer, AHangIsNotHiddenByTheFileThatItLeaves) {
  EXPECT_EQ(hunt("-- scene spin-once left")["verdict"], "hang");
}

TEST_F(Answer, TheResultSaysWhenShrinkingWasCutShort) {
  EXPECT_EQ(hunt("--no-history --shrink-time 1ns -- scene bug")["failures"][0]["shrinking_cut_short"], true);
  EXPECT_EQ(hunt("--no-history --shrink-time 1h -- scene bug")["failures"][0]["shrinking_cut_short"], false);
}

TEST_F(Answer, ConflictsThatAreNotTracedWithdrawExhausted) {
  EXPECT_EQ(hunt("--strategy exhaustive -- untraced mutex")["exhausted"], true);
  for (const std::string mode : {"folder", "stamp", "seek", "words"}) {
    const Result result = hunt("--strategy exhaustive -- untraced " + mode);
    EXPECT_EQ(result["exhausted"], false) << mode << result;
  }
}

}  // namespace
}  // namespace reweave::test

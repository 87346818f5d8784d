// What reweave says of bugs on descriptors and signals, of the outside, and of what it cannot control.
#include <arpa/inet.h>
#include <sys/sem.h>
#include <unistd.h>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Conduct : public SystemTest {
 protected:
  static std::string conduct() { return program("system/conduct"); }

  /// Expects the verdict, an exact replay, and a report that matches.
  void expect(const Words& arguments, const std::string& verdict,
              const ::testing::Matcher<std::string>& report, Words flags = {}, const Options& options = {}) {
    SCOPED_TRACE(arguments[0]);
    Words command{conduct()};
    command.insert(command.end(), arguments.begin(), arguments.end());
    flags.emplace_back("--no-shrink");
    const Result run = hunt(flags, command, options);
    expect_replayable(run, verdict);
    EXPECT_THAT(report_of(run), report);
  }

  Result under_shell(const std::string& script, const Words& flags = {"--no-shrink"}) {
    return hunt(flags, {"sh", "-c", script, conduct()});
  }
};

TEST_F(Conduct, PipesBetweenTasksCanDeadlock) {
  expect({"pipe_deadlock"}, "deadlock",
         AllOf(HasSubstr("listener"), HasSubstr("(pipe)"), HasSubstr("std::fgetc")));
}

TEST_F(Conduct, DatagramsBetweenTasksCanDeadlock) {
  expect({"silent_datagrams"}, "deadlock", HasSubstr("(socket)"));
}

TEST_F(Conduct, FindsBugsThatNeedOneOrder) {
  expect({"check_then_make"}, "failure", HasSubstr("the file system"));
  expect({"missed_edge"}, "deadlock", HasSubstr("epoll_wait"));
  expect({"missed_signal"}, "deadlock", HasSubstr("pause()"));
  expect({"reader_behind_writer"}, "deadlock", HasSubstr("pthread_rwlock_rdlock"));
  expect({"handler_takes_a_lock"}, "deadlock", AllOf(HasSubstr("again(mutex)"), HasSubstr("raise(SIGUSR1)")));
  expect({"broken_pipe"}, "failure", HasSubstr("SIGPIPE"));
}

TEST_F(Conduct, ACrashGoesThroughTheProgramsHandler) {
  expect({"crash_with_handler"}, "failure",
         AllOf(HasSubstr("own handler ran"), HasSubstr("SIGSEGV"), HasSubstr("AT_IGNORE")));
}

TEST_F(Conduct, ASilentServerIsAHangAndNotADeadlock) {
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(server, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(server, 64), 0);
  ASSERT_EQ(getsockname(server, reinterpret_cast<sockaddr*>(&address), &size), 0);
  expect({"outside_client", std::to_string(ntohs(address.sin_port))}, "hang",
         AllOf(HasSubstr("(socket)"), HasSubstr("outside the bubble")), {"--hang-timeout", "200ms"});
  close(server);
}

TEST_F(Conduct, ASlowNativeChildIsAHang) {
  expect({"slow_child"}, "hang", HasSubstr("child process"), {"--hang-timeout", "200ms"}, native_children());
}

TEST_F(Conduct, AChildThatComputesIsGivenLonger) {
  expect_replayable(
      hunt({"--runs", "1", "--hang-timeout", "500ms"}, {conduct(), "busy_child"}, native_children()), "pass");
}

TEST_F(Conduct, AReplayGivesAChildTheTimeThatItHad) {
  const Result run = hunt({"--runs", "1"}, {conduct(), "sleep_for_a_child"}, native_children());
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_EQ(run["deterministic"], true) << run;
  EXPECT_THAT(report_of(run), HasSubstr("They ran natively"));
}

TEST_F(Conduct, AReplayFindsSharedLocksAsTheyWereWhateverTheChildsPace) {
  const Words flags{"--runs", "1", "--hang-timeout", "20s"};
  Options slow = native_children();
  slow.environment["SLOW_CHILD"] = "1";
  expect_replayable(hunt(flags, {conduct(), "race_a_child"}, native_children()), "pass", slow);
  expect_replayable(hunt(flags, {conduct(), "race_a_child"}, slow), "pass");
}

TEST_F(Conduct, PollingAFileIsSpinning) {
  expect_replayable(hunt({"--runs", "2"}, {conduct(), "poll_a_file"}), "pass");
}

TEST_F(Conduct, AnotherProgramReachesAListener) {
  const Result run = cli("run", {"--runs", "6", "--jobs", "1", "--hang-timeout", "20s", "--", conduct(),
                                 "serve_another_program"});
  expect_replayable(run, "pass");
}

TEST_F(Conduct, RunsThatShareAFileAreNotBlamedForIt) {
  const std::string held = folder() / "held";
  const Result run = cli_text("run", {"--runs", "6", "--jobs", "3", "--", conduct(), "hold_a_folder", held});
  EXPECT_EQ(run.exit_code, 0) << run;
  EXPECT_THAT(run.out, HasSubstr("one at a time"));

  const Result bug = hunt({"--jobs", "3"}, {conduct(), "lost_update_with_a_log", folder() / "log"});
  expect_replayable(bug, "failure");
  EXPECT_THAT(report_of(bug), AllOf(HasSubstr("count == 2"), Not(HasSubstr("All runs share"))));
}

TEST_F(Conduct, WhatCannotBeControlledIsNamedWithItsCaller) {
  const int set = semget(IPC_PRIVATE, 1, 0600);
  ASSERT_GE(set, 0);
  expect({"system_v_wait", std::to_string(set)}, "inconclusive",
         AllOf(HasSubstr("blocked in semop"), HasSubstr("&down")), {"--hang-timeout", "200ms"});
  semctl(set, 0, IPC_RMID);
  expect({"hidden_thread"}, "inconclusive", AllOf(HasSubstr("real thread"), HasSubstr("aio_read(&request)")));
  expect({"late_exec"}, "inconclusive", HasSubstr("called exec"), {}, native_children());
  expect({"shared_barrier"}, "inconclusive", HasSubstr("barrier that it shares with a child"), {},
         native_children());
}

TEST_F(Conduct, ACampaignNoticesStateThatOutlastsARun) {
  const std::string file = folder() / "memory";
  const Result run = cli_text("run", {"--runs", "3", "--jobs", "1", "--", conduct(), "remember", file});
  EXPECT_THAT(run.out, AllOf(HasSubstr("run twice"), HasSubstr("at step"),
                             HasSubstr("likely source is the file " + file)));
  const std::string left = folder() / "left";
  EXPECT_THAT(cli_text("run", {"--runs", "1", "--", conduct(), "leave_a_folder", left}).out,
              HasSubstr("likely source is the file " + left));
}

TEST_F(Conduct, RandomnessCyclesAndCpusAreThoseOfTheRecording) {
  const Result run = hunt({"--runs", "2", "--record", "all"}, {conduct(), "machine"});
  expect_replayable(run, "pass");
  const std::string output = output_of(run);
  EXPECT_THAT(output, HasSubstr("\nmilliseconds 1000\n"));
  EXPECT_EQ(output_of(hunt({"--runs", "1", "--record", "all"}, {conduct(), "machine"})), output);
  EXPECT_NE(
      output_of(cli("run", {"--runs", "1", "--record", "all", "--seed", "2", "--", conduct(), "machine"})),
      output);

  // A schedule file can claim a machine that is not at hand.
  const std::string file = folder() / "large.schedule";
  write_file(file, "reweave-schedule 1\nverdict pass\ncpus 67\nrun main\n");
  for (const Words& command : {Words{conduct(), "machine"}, Words{program("system/openmp_loop")}}) {
    const Result large = hunt({"--runs", "1", "--record", "all", "--from", file}, command);
    EXPECT_THAT(output_of(large), HasSubstr(command.size() > 1 ? "cpus 67 67 67" : "67 threads")) << large;
  }
}

TEST_F(Conduct, EachRunHasAnEmptyTemporaryFolderAndLeavesNothing) {
  const std::filesystem::path base = folder() / "tmp";
  const std::filesystem::path linked = folder() / "linked";
  std::filesystem::create_directories(base);
  std::filesystem::create_directories(linked / "kept");
  const Result run = hunt({"--runs", "20", "--jobs", "2"}, {conduct(), "litter", linked},
                          {.environment = {{"TMPDIR", base}}});
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_TRUE(std::filesystem::is_empty(base));
  EXPECT_TRUE(std::filesystem::exists(linked / "kept"));
}

TEST_F(Conduct, EveryRunReadsStandardInputFromItsStart) {
  const Words command{conduct(), "expect_input", "some text"};
  expect_replayable(hunt({"--runs", "10"}, command, {.input = "some text"}), "pass");
  write_file(folder() / "input", "some text");
  Words redirected{"sh", "-c", "exec \"$@\" <" + folder() / "input", "sh"};
  const Words run = cli_command("run", {"--json", "--runs", "10", "--", command[0], command[1], command[2]});
  redirected.insert(redirected.end(), run.begin(), run.end());
  expect_replayable(run_command(redirected), "pass");

  const Result open =
      hunt({"--hang-timeout", "200ms", "--no-shrink"}, command, {.input = "some", .keep_input_open = true});
  expect_replayable(open, "hang");
  EXPECT_THAT(report_of(open), HasSubstr("standard input"));
}

TEST_F(Conduct, WrappersThatExecAreSeenThrough) {
  for (const Words& wrapper :
       {Words{"env", "MARK=1"}, Words{"env", "-i", "MARK=1", "nice"},
        Words{"env", "bash", "-c", "MARK=1 exec env sh -c 'exec \"$@\"' sh \"$0\" \"$@\""},
        Words{"bash", "-c", "export MARK=1; exec \"$0\" \"$@\""}}) {
    Words command = wrapper;
    command.insert(command.end(), {conduct(), "expect_variable", "MARK"});
    const Result run = hunt({"--no-shrink"}, command);
    expect_replayable(run, "failure");
    EXPECT_THAT(report_of(run), HasSubstr("count == 2"));
  }
}

TEST_F(Conduct, AScriptMayPrepareAndTakeItsTime) {
  const std::string script = folder() / "test.sh";
  write_file(script, "#!/bin/sh\nmkdir -p work && cd work && sleep 0.3\n\"$1\" lost_update\necho done\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  const Result run = hunt({"--no-shrink", "--hang-timeout", "100ms"}, {script, conduct()});
  expect_replayable(run, "failure");
  EXPECT_THAT(report_of(run), AllOf(HasSubstr("count == 2"), HasSubstr("in conduct, started by")));
}

TEST_F(Conduct, AWrapperMayRedirectStandardInput) {
  expect_replayable(under_shell("printf piped | \"$0\" expect_input piped", {"--runs", "10"}), "pass");
}

TEST_F(Conduct, AWrappersTimeLimitDoesNotEndTheCampaign) {
  const Result run =
      hunt({"--time", "2500ms", "--jobs", "1"}, {"timeout", "2", conduct(), "expect_input", ""});
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_EQ(run["tasks"], 2);
}

TEST_F(Conduct, AWrapperWithoutThreadsIsJudgedByItsStatus) {
  const Result passed = under_shell("true; /bin/true", {"--runs", "2"});
  EXPECT_EQ(passed["verdict"], "pass");
  EXPECT_EQ(passed["tasks"], 1);
  const Result failed = under_shell("/bin/true; exit 3");
  EXPECT_EQ(failed["verdict"], "failure");
  EXPECT_THAT(report_of(failed), HasSubstr("status 3"));
}

}  // namespace
}  // namespace reweave::test

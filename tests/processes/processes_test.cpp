#include <fcntl.h>

#include <semaphore.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <regex>
#include <sstream>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string family() { return program("processes/family"); }

class Processes : public SystemTest {
 protected:
  Result play(const Words& scene, const std::string& runs = "300",
              const std::string& build = family()) const {
    Words command{build};
    command.insert(command.end(), scene.begin(), scene.end());
    return hunt({"--runs", runs}, command);
  }

  Result debug(const Result& run, const Words& commands) const {
    Words arguments{run["id"], "--batch"};
    for (const std::string& command : commands) arguments.insert(arguments.end(), {"--ex", command});
    return cli_text("debug", arguments);
  }

  /// The read end of a new named pipe, which ends when the last process that has it open for writing has
  /// gone.
  int make_lifeline() const {
    EXPECT_EQ(mkfifo(lifeline().c_str(), 0600), 0);
    return open(lifeline().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  }
  [[nodiscard]] std::string lifeline() const { return folder() / "lifeline"; }
};

bool has_ended(int lifeline) {
  char byte = 0;
  ssize_t count = 1;
  while (count > 0) count = read(lifeline, &byte, 1);
  return count == 0;
}

class Faithful : public Processes, public testing::WithParamInterface<std::string> {};

std::vector<std::string> faithful_scenes() {
  std::vector<std::string> names;
  std::istringstream lines(run_command({family()}).out);
  for (std::string name; lines >> name;) names.push_back(name);
  return names;
}

TEST_P(Faithful, PassesNativelyAndUnderControl) {
  const Result native = run_command({family(), GetParam()}, {.environment = {{"TMPDIR", folder().path()}}});
  ASSERT_EQ(native.exit_code, 0) << native;
  const Result run = hunt({"--runs", "12"}, {family(), GetParam()});
  ASSERT_EQ(run["verdict"], "pass") << run;
  EXPECT_EQ(run["runs"], 12);
  EXPECT_THAT(run.out, Not(HasSubstr("natively")));
}

INSTANTIATE_TEST_SUITE_P(Scenes, Faithful, testing::ValuesIn(faithful_scenes()),
                         [](const auto& scene) { return scene.param; });

TEST_F(Processes, ADeadlockInAChildNamesItsProcess) {
  const Result run = play({"deadlock_in_child"});
  expect_replayable(run, "deadlock");
  EXPECT_THAT(report_of(run), HasSubstr("process#1/backwards#2 waits for mutex first, held by process#1"));
  EXPECT_THAT(report_of(run), HasSubstr("main waits for process#1 to end"));
}

TEST_F(Processes, AProgramBehindAShellHasItsOwnSymbols) {
  const Result run = play({"deadlock_behind_shell"});
  expect_replayable(run, "deadlock");
  EXPECT_THAT(report_of(run), HasSubstr("process#1:sh waits for process#2:family to end"));
  EXPECT_THAT(report_of(run), ContainsRegex("verdicts.c:[0-9]+ in take_both"));
}

TEST_F(Processes, ACycleCrossesProcesses) {
  const Result run = play({"cycle_across"});
  expect_replayable(run, "deadlock");
  EXPECT_THAT(report_of(run), HasSubstr("cycle: main -> process#1 -> main"));
}

TEST_F(Processes, ALockHeldAtTheForkIsReportedWithTheForksLine) {
  const Result run = play({"held_at_fork"});
  expect_replayable(run, "deadlock");
  std::smatch lines;
  const std::string report = report_of(run);
  ASSERT_TRUE(std::regex_search(
      report, lines, std::regex("log_line#1 had taken at .* when main forked at (verdicts.c:[0-9]+)")))
      << report;
  EXPECT_THAT(report, HasSubstr(lines.str(1) + "  const pid_t child = fork();"));
}

TEST_F(Processes, TheReportShowsTheCrashThatTheParentJudged) {
  const Result run = play({"crash_after_exec"});
  expect_replayable(run, "failure");
  EXPECT_THAT(report_of(run), HasSubstr("process#1:family: this child process died: Aborted (SIGABRT)"));
  EXPECT_THAT(report_of(run), HasSubstr("assert(total == 2);"));
}

TEST_F(Processes, AWaitOnAnotherProgramsSharedMemoryIsExternal) {
  const std::string path = folder() / "semaphores";
  write_file(path, std::string(2 * sizeof(sem_t), '\0'));
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  auto* const answer =
      static_cast<sem_t*>(mmap(nullptr, 2 * sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  sem_t* const request = answer + 1;
  for (sem_t* semaphore : {answer, request}) sem_init(semaphore, 1, 0);
  Process run(cli_command(
      "run", {"--runs", "1", "--hang-timeout", "30s", "--", family(), "await_foreign_semaphore", path}));
  while (run.running()) {
    usleep(50'000);
    if (sem_trywait(request) == 0) sem_post(answer);
  }
  const Result result = run.wait();
  EXPECT_EQ(result.exit_code, 0) << result;
  munmap(answer, 2 * sizeof(sem_t));
  close(file);
}

TEST_F(Processes, AWaitOnAnotherProgramsQueueIsNoDeadlock) {
  const int queue = msgget(IPC_PRIVATE, 0600);
  const Result run = hunt({"--runs", "1", "--hang-timeout", "100ms"},
                          {family(), "await_foreign_message", std::to_string(queue)});
  msgctl(queue, IPC_RMID, nullptr);
  EXPECT_EQ(run["verdict"], "inconclusive") << run;
}

TEST_F(Processes, AScheduleStopsAThreadWhoseProcessThenEnds) {
  for (const char* state : {"runnable", "blocked"}) {
    const Result run = hunt({"--runs", "300", "--no-shrink"}, {family(), "thread_cut_off", state});
    ASSERT_EQ(run["verdict"], "failure") << run;
    EXPECT_EQ(cli("verify", {run["id"], "--runs", "1", "--", family()})["reproduced"], true) << state;
  }
}

TEST_F(Processes, APrivateFutexWakesNoOtherProcess) {
  expect_replayable(play({"private_futex"}), "deadlock");
}

TEST_F(Processes, ASanitizersReportInAChildIsForItsParentToJudge) {
  for (const char* scene : {"sanitizer_ends_child", "executing"}) {
    const Result run = play({scene}, "2", program("processes/family_sanitized"));
    EXPECT_EQ(run["verdict"], "pass") << run;
    EXPECT_EQ(run["deterministic"], true) << run;
  }
}

TEST_F(Processes, APinFollowsTheTasksOfAChild) {
  const Result run = play({"crash_in_child"});
  const std::string pin = folder() / "bug.schedule";
  ASSERT_EQ(cli("export", {run["id"], "--format", "schedule", "-o", pin}).exit_code, 0);
  EXPECT_THAT(read_file(pin), HasSubstr("main.p1.1"));
  const Result verified = cli("verify", {pin, "--runs", "1", "--", family(), "crash_in_child"});
  EXPECT_EQ(verified["reproduced"], true) << verified;
}

TEST_F(Processes, AnExhaustiveSearchFindsTheBugOfAChild) {
  expect_replayable(hunt({"--strategy", "exhaustive"}, {family(), "deadlock_in_child"}), "deadlock");
}

TEST_F(Processes, AChildSleepsOnTheRunsClock) { EXPECT_EQ(play({"slow_child"}, "3")["verdict"], "pass"); }

TEST_F(Processes, IdsAreNoRealOnesAndRepeatInAReplay) {
  const Result run = play({"print_ids"});
  const std::string ids = output_of(run);
  EXPECT_GT(std::stoi(ids), 1 << 22);
  const Result again = cli_text("replay", {run["id"]});
  EXPECT_THAT(again.out, HasSubstr(ids));
}

TEST_F(Processes, AChildThatComputesForEverIsAHang) {
  EXPECT_EQ(hunt({"--runs", "1", "--hang-timeout", "20ms"}, {family(), "spin_in_child"})["verdict"], "hang");
}

TEST_F(Processes, TheDetectorFindsARaceInAChildAndNoneThroughIt) {
  const std::string build = program("processes/family_instrumented");
  expect_replayable(play({"race_in_child"}, "20", build), "race");
  EXPECT_EQ(play({"order_through_child"}, "20", build)["verdict"], "pass");
}

TEST_F(Processes, DeathTestsGetTrueVerdictsInBothStyles) {
  for (const std::string style : {"--gtest_death_test_style=fast", "--gtest_death_test_style=threadsafe"}) {
    const std::string tests = program("processes/death_gtest");
    EXPECT_EQ(hunt({"--runs", "4"}, {tests, style, "--gtest_filter=Right.*"})["verdict"], "pass") << style;
    expect_replayable(hunt({"--runs", "100"}, {tests, style, "--gtest_filter=Flaky.*"}), "failure");
  }
}

TEST_F(Processes, AStaticChildStaysExternalAndTheResultSaysSo) {
  const Result run = play({"serve_command", program("processes/family_static") + " call_port"}, "4");
  EXPECT_EQ(run["verdict"], "pass") << run;
  EXPECT_THAT(run.out, HasSubstr("family_static natively, since it is linked statically"));
  expect_replayable(play({"run_command", program("processes/family_static") + " print_ids"}), "failure");
}

TEST_F(Processes, AProgramThatCannotBeLoadedEndsAsItDoesNatively) {
  const Result run = play({"run_command", "LD_TRACE_LOADED_OBJECTS=1 /bin/false"}, "2");
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Processes, ALibraryThatLooksUpPthreadCreateStartsATask) {
  const Result run = play({"run_command", program("processes/next_lookup")}, "2");
  EXPECT_EQ(run["verdict"], "pass") << run;
}

TEST_F(Processes, NoSignalReachesAStranger) {
  const Process stranger({"sleep", "1000"});
  const std::string id = std::to_string(stranger.pid());
  EXPECT_EQ(play({"signal_stranger", id}, "2")["verdict"], "pass");
  EXPECT_EQ(play({"signal_stranger", id, "and needs that"}, "2")["verdict"], "inconclusive");
  EXPECT_TRUE(stranger.running());
}

TEST_F(Processes, ADaemonDoesNotOutliveItsRun) {
  const int held = make_lifeline();
  EXPECT_EQ(play({"leave_daemon", lifeline()}, "3")["verdict"], "pass");
  EXPECT_TRUE(has_ended(held));
  const Result native =
      play({"run_command", program("processes/family_static") + " leave_daemon " + lifeline()}, "2");
  EXPECT_EQ(native["verdict"], "pass") << native;
  EXPECT_TRUE(has_ended(held));
  close(held);
}

TEST_F(Processes, ADaemonDoesNotOutliveReweave) {
  const int held = make_lifeline();
  Process reweave(cli_command(
      "run", {"--hang-timeout", "1000s", "--", family(), "leave_daemon", lifeline(), "and hang"}));
  ASSERT_TRUE(eventually([held] {
    char byte = 0;
    return read(held, &byte, 1) == 1;
  }));
  reweave.signal_group(SIGKILL);
  EXPECT_TRUE(eventually([held] { return has_ended(held); }));
  close(held);
}

TEST_F(Processes, AScriptRunsOnceAndItsForkingTestIsExplored) {
  const Result run =
      hunt({"--runs", "300"}, {"sh", "-c", "echo once >> log; " + family() + " deadlock_in_child; true"});
  EXPECT_EQ(run["verdict"], "deadlock") << run;
  EXPECT_EQ(read_file(folder() / "log"), "once\n");
}

TEST_F(Processes, TheDebuggerStopsInTheProcessThatFailed) {
  const Result session =
      debug(play({"crash_after_exec"}), {"print total", "reweave process main", "backtrace"});
  EXPECT_THAT(session.out, HasSubstr("in process#1:family")) << session;
  EXPECT_THAT(session.out, HasSubstr("$1 = 1")) << session;
  EXPECT_THAT(session.out, HasSubstr("in crash_after_exec")) << session;
}

}  // namespace
}  // namespace reweave::test

// Locked instructions as steps, in programs that were not built for reweave.
#include <set>
#include <sstream>

#include "tests/support/cli.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Locked : public CliTest {
 protected:
  /// `command` begins with the name of one of this area's programs.
  static Words with(Words flags, Words command) {
    command.front() = program("sites/" + command.front());
    flags.emplace_back("--");
    flags.insert(flags.end(), command.begin(), command.end());
    return flags;
  }

  Result search(const Words& command, int runs = 300, Words flags = {}) const {
    flags.insert(flags.end(), {"--seed", "1", "--jobs", "1", "--no-history", "--runs", std::to_string(runs)});
    return cli("run", with(flags, command));
  }

  /// The ID of a failure that replays exactly.
  std::string find(const Words& command, int runs = 300) const {
    const Result found = search(command, runs);
    EXPECT_EQ(found["verdict"], "failure") << found;
    const Result again = cli("replay", {found["id"]});
    EXPECT_EQ(again["verdict"], "failure") << again;
    EXPECT_EQ(again["trace_hash"], found["trace_hash"]);
    return found["id"];
  }

  void expect_pass(const Words& command, const Words& flags = {}) const {
    const Result result = search(command, 40, flags);
    EXPECT_EQ(result["verdict"], "pass") << result;
    EXPECT_EQ(result["deterministic"], true) << result;
  }

  /// Whether the first schedule that `verify` tries in the other build fails.
  bool is_followed_after_rebuild(const std::string& source, const std::string& scenario) const {
    return cli("verify", with({source, "--runs", "1"}, {"locked_moved", scenario}))["verdict"] == "failure";
  }

  static std::string line_with(const std::string& text) {
    const std::string source = read_file(REWEAVE_SOURCE_DIR "/tests/sites/programs/locked.c");
    return "locked.c:" + std::to_string(std::ranges::count(source.substr(0, source.find(text)), '\n') + 1);
  }
};

TEST_F(Locked, ATaskCanBeSwitchedFromBeforeAStoreAndAfterIt) {
  EXPECT_THAT(cli_text("show", {find({"locked", "claim"})}).out,
              ContainsRegex("PREEMPTED before locked_update owner +" + line_with("// claims")));
  EXPECT_THAT(cli_text("show", {find({"locked", "publish"})}).out,
              ContainsRegex("PREEMPTED after locked_update ready: now 1 +" + line_with("// too early")));
}

TEST_F(Locked, WithoutAtomicsTheSameProgramPassesAndSaysSo) {
  const Words flags{"--runs", "40", "--without", "atomics"};
  EXPECT_THAT(cli_text("run", with(flags, {"locked", "claim"})).out,
              AllOf(HasSubstr("PASS"), HasSubstr("atomics and plain accesses were not switch points")));
}

TEST_F(Locked, BothFormsOfFenceAreSteps) {
  find({"locked", "fence", "mfence"});
  find({"locked", "fence", "or"});
}

TEST_F(Locked, AreFoundInStrippedFilesAndInLibrariesThatAreLoadedLater) {
  const std::string plugin = program("sites/libsites_plugin.so");
  const std::string before = read_file(plugin);
  find({"locked_stripped", "claim"});
  find({"locked", "plugin", plugin});
  EXPECT_TRUE(read_file(plugin) == before);
}

TEST_F(Locked, ThoseOfAStaticSanitizerAreLeftAlone) {
  const std::string steps = cli_text("show", {find({"locked_sanitized", "claim"}), "--steps"}).out;
  std::istringstream lines(steps);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("locked_") != std::string::npos) {
      EXPECT_THAT(line, HasSubstr("locked.c:"));
    }
  }
}

TEST_F(Locked, TheProgramKeepsItsRegistersAndItsData) {
  for (const char* build : {"locked", "locked_stripped"}) {
    expect_pass({build, "registers"});
    expect_pass({build, "data"});
  }
}

TEST_F(Locked, CorrectProgramsPass) {
  expect_pass({"locked", "claim_rightly"});
  expect_pass({"locked", "spin_lock"});
  expect_pass({"locked", "forked"});
  expect_pass({"parallel"});
}

TEST_F(Locked, AFaultIsTheInstructionsOwn) {
  EXPECT_THAT(cli_text("show", {find({"locked", "fault"})}).out,
              AllOf(HasSubstr("SIGSEGV"), HasSubstr("at " + line_with("// faults"))));
  expect_pass({"locked", "handled_fault"});
}

TEST_F(Locked, PrivateCountsMakeNoStepsInMostRuns) {
  ASSERT_EQ(search({"locked", "only_private_counts"}, 33, {"--record", "all"})["verdict"], "pass");
  std::multiset<int> steps;
  for (const auto& recording : cli("list").json()) steps.insert(recording["steps"].get<int>());
  const Result without = search({"locked", "only_private_counts"}, 1, {"--without", "atomics"});
  const int usual = without["steps"];
  // The first run, and one in eight of the others, make 64 steps at each of two sites and one after each.
  EXPECT_EQ(steps.count(usual + 256), 4);
  EXPECT_EQ(steps.count(usual), 29);
}

TEST_F(Locked, ABugIsFoundBesidePrivateCountsAndPastTheUsualLimit) {
  find({"locked", "private_counts"}, 100);
  find({"locked", "late_count"}, 1500);
}

TEST_F(Locked, AScheduleIsFollowedAfterARebuild) {
  for (const char* scenario : {"claim", "publish", "private_counts"}) {
    const std::string id = find({"locked", scenario});
    const std::string pin = folder() / (std::string(scenario) + ".schedule");
    ASSERT_EQ(cli_text("export", {id, "--format", "schedule", "-o", pin}).exit_code, 0);
    EXPECT_EQ(cli("replay", with({pin}, {"locked", scenario}))["verdict"], "failure") << scenario;
    EXPECT_TRUE(is_followed_after_rebuild(id, scenario)) << scenario;
    EXPECT_TRUE(is_followed_after_rebuild(pin, scenario)) << scenario;
  }
}

TEST_F(Locked, AFailureThatDoesNotNeedThemIsToldWithout) {
  const std::string id = find({"locked", "mutex_bug"});
  EXPECT_THAT(cli_text("show", {id, "--steps"}).out,
              AllOf(HasSubstr("lock mutex"), Not(HasSubstr("locked_"))));
  EXPECT_TRUE(is_followed_after_rebuild(id, "mutex_bug"));
}

TEST_F(Locked, AScheduleFileMayNameThem) {
  const std::string file = folder() / "claim.schedule";
  write_file(file,
             "reweave-schedule 2\nverdict failure\nrun main\nrun main.1 until locked_update 1\nrun main.2\n");
  EXPECT_TRUE(is_followed_after_rebuild(file, "claim"));
}

TEST_F(Locked, ExhaustiveSearchClaimsOnlyWhatItSaw) {
  const Words exhaustive{"--strategy", "exhaustive"};
  EXPECT_EQ(search({"locked", "claim"}, 300, exhaustive)["verdict"], "failure");
  const Result right = search({"locked", "claim_rightly"}, 300, exhaustive);
  EXPECT_EQ(right["exhausted"], true) << right;
  EXPECT_THAT(right.out, HasSubstr("atomic loads and weaker stores are invisible"));
  const Result busy = search({"locked", "only_private_counts"}, 5, exhaustive);
  EXPECT_EQ(busy["exhausted"], false);
  EXPECT_THAT(busy.out, HasSubstr("busy-atomics"));
}

TEST_F(Locked, TheLibraryHasThemUnlessThereAreRealThreads) {
  const Options here{.directory = folder().path()};
  EXPECT_EQ(run_command({program("sites/explored")}, here).out, "1");
  EXPECT_EQ(run_command({program("sites/explored"), "real"}, here).out, "0");
}

TEST_F(Locked, GdbStopsAtThemStepsOverThemAndWatchesThem) {
  const std::string id = find({"locked", "claim"});
  const auto session = [&](const Words& commands) {
    Words words{id, "--batch", "--at", "2"};
    for (const std::string& command : commands) words.insert(words.end(), {"--ex", command});
    const Result result = cli_text("debug", words, {.timeout = std::chrono::seconds(150)});
    return result.out + result.err;
  };
  // The second line begins with a locked instruction, and follows one. Going back patches under breakpoints.
  EXPECT_THAT(
      session({"break " + line_with("++winners"), "reweave back", "continue", "continue", "continue"}),
      ContainsRegex("hit Breakpoint 1.*hit Breakpoint 1.*received signal SIGABRT"));
  EXPECT_THAT(session({"tbreak " + line_with("// claims"), "continue", "next", "watch -l winners", "continue",
                       "continue", "reverse-continue", "print winners"}),
              AllOf(ContainsRegex("// claims\n[0-9]+\t  \\+\\+winners;\nHardware watchpoint"),
                    ContainsRegex("New value = 2\n[^\n]*test_then_swap.*Old value = 2\nNew value = 1"),
                    HasSubstr("$1 = 1")));
}

}  // namespace
}  // namespace reweave::test

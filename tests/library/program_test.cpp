// Programs that use the library, seen from the command line.
#include <filesystem>
#include <sstream>

#include "tests/support/cli.h"

namespace reweave::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Environment = std::map<std::string, std::string>;

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Programs : public CliTest {
 protected:
  Result start(const std::string& name, Words arguments = {}, Environment environment = {}) const {
    environment.insert({{"REWEAVE_ARCHIVE", archive()}, {"REWEAVE_SEED", "1"}});
    arguments.insert(arguments.begin(), program("library/" + name));
    return run_command(arguments, {.environment = environment, .directory = folder().path()});
  }

  /// Of the first replay command in `text`.
  static std::string id_in(const std::string& text) {
    const std::string command = "reweave replay ";
    std::string id;
    std::istringstream(text.substr(text.find(command) + command.size())) >> id;
    return id;
  }

  /// The IDs that `calls` prints.
  Words ids_of_calls() const {
    std::istringstream lines(start("calls").out);
    Words ids;
    for (std::string verdict, runs, id; lines >> verdict >> runs >> id;) ids.push_back(id);
    return ids;
  }
};

TEST_F(Programs, EachFailureArrivesOnceAndTheNextTestRuns) {
  const Result result = start("suite");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_EQ(count_of(result.out, ": Failure\n"), 4) << result;
  EXPECT_EQ(count_of(result.out, "replay: reweave replay "), 4);
  EXPECT_THAT(result.out, AllOf(HasSubstr("who came first"), HasSubstr("SIGABRT"), HasSubstr("DEADLOCK"),
                                HasSubstr("HANG"), HasSubstr("[  SKIPPED ] Sound.Skips"),
                                HasSubstr("not today"), HasSubstr("[  PASSED  ] 4 tests")));
}

TEST_F(Programs, AReplayRunsThatTestAlone) {
  const std::string id = id_in(start("suite", {"--gtest_filter=Plain.*:Broken.Expects*"}).out);
  const Result replayed = cli("replay", {id}, {.environment = {{"MARK", folder() / "mark"}}});
  EXPECT_EQ(replayed.exit_code, 1) << replayed;
  EXPECT_EQ(replayed["verdict"], "failure");
  EXPECT_EQ(replayed["trace_hash"], cli("show", {id})["trace_hash"]);
  EXPECT_FALSE(std::filesystem::exists(folder() / "mark"));
}

TEST_F(Programs, AnEarlierFailureIsTriedFirst) {
  const Words filter{"--gtest_filter=Broken.Expects*"};
  ASSERT_EQ(start("suite", filter).exit_code, 1);
  for (const char* seed : {"2", "3", "4"}) {
    EXPECT_THAT(start("suite", filter, {{"REWEAVE_SEED", seed}}).out,
                HasSubstr(std::string("on run 1 (seed ") + seed + ")"));
  }
}

TEST_F(Programs, TheEnvironmentOverridesOptions) {
  EXPECT_EQ(count_of(start("calls", {"sound"}).out, "pass 10 "), 2);
  EXPECT_EQ(count_of(start("calls", {"sound"}, {{"REWEAVE_RUNS", "33"}}).out, "pass 33 "), 2);
  const Result wrong = start("suite", {"--gtest_filter=Sound.Passes"}, {{"REWEAVE_RUNS", "many"}});
  EXPECT_EQ(wrong.exit_code, 1);
  EXPECT_THAT(wrong.out, AllOf(HasSubstr("REWEAVE_RUNS"), HasSubstr("many")));
}

TEST_F(Programs, EveryCallReplaysEvenIfItsWayDependsOnAnother) {
  const Words ids = ids_of_calls();
  ASSERT_EQ(ids.size(), 4);
  EXPECT_EQ(cli("replay", {ids[0]})["tasks"], 2);
  EXPECT_EQ(cli("replay", {ids[1]})["tasks"], 3);
  EXPECT_EQ(cli("replay", {ids[2]})["verdict"], "deadlock");
  EXPECT_EQ(cli("replay", {ids[3]})["verdict"], "failure");
  EXPECT_EQ(cli("replay", {ids[2]}, {.environment = {{"MOVED", "1"}}})["verdict"], "deadlock");
  const Result missed =
      cli_text("replay", {ids[3], "--", program("library/suite"), "--gtest_filter=Sound.*"});
  EXPECT_EQ(missed.exit_code, 2);
  EXPECT_THAT(missed.err, HasSubstr("without reaching the test"));
}

TEST_F(Programs, RunSupervisesTheCalls) {
  const std::string calls = program("library/calls");
  const Result sound = cli("run", {"--runs", "25", "--", calls, "sound"});
  EXPECT_EQ(sound.exit_code, 0) << sound;
  EXPECT_EQ(sound["runs"], 50);
  const Result broken = cli("run", {"--", calls});
  EXPECT_EQ(broken["verdict"], "deadlock");
  EXPECT_EQ(cli("replay", {broken["id"]})["verdict"], "deadlock");
  EXPECT_EQ(cli("run", {"--keep-going", "--runs", "3", "--", calls})["failures"].size(), 2);
  const Result exits = cli_text("run", {"--", calls, "exits"});
  EXPECT_EQ(exits.exit_code, 2);
  EXPECT_THAT(exits.err, HasSubstr("exit status 5"));
  EXPECT_EQ(cli("run", {"--", program("library/suite"), "--gtest_filter=Sound.Passes"})["runs"], 7);
}

TEST_F(Programs, AnExpectationIsNotLostWithoutTheGtestHeader) {
  const Result result = start("bare_gtest");
  EXPECT_EQ(result.exit_code, 0) << result;
}

TEST_F(Programs, LibcAheadOfTheEngineIsNoPass) {
  const Result result = start("calls", {"sound"}, {{"LD_PRELOAD", "libc.so.6"}});
  EXPECT_EQ(count_of(result.out, "inconclusive 0"), 2) << result;
}

TEST_F(Programs, ASanitizersReportIsAFailure) {
  // The leak checker needs ptrace, which not every machine allows.
  const Result result = start("sanitized", {}, {{"ASAN_OPTIONS", "detect_leaks=0"}});
  EXPECT_THAT(result.out,
              testing::MatchesRegex("pass: \n"
                                    "failure: UndefinedBehaviorSanitizer: Signed integer overflow.*\n"
                                    "failure: AddressSanitizer: heap-use-after-free\n"))
      << result;
}

TEST_F(Programs, TheExamplesShowWhatTheyClaim) {
  const Environment claims{{"ttl_cache", "three refreshes in 90 s"},
                           {"outside_channel", "channel orders (made at outside_channel.cpp:"},
                           {"deadlock", "deadlock.cpp:15"}};
  for (const auto& [name, claim] : claims) {
    const Result result = start(name);
    EXPECT_EQ(result.exit_code, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(claim));
  }
}

TEST_F(Programs, APropertyReplaysWithItsShrunkInput) {
  const Result found = start("property");
  const auto tiny = testing::ContainsRegex(R"(\[\[insert [0-9]\], \[insert [0-9]\]\])");
  EXPECT_THAT(found.out, tiny);
  const Result replayed = cli_text("replay", {id_in(found.out)});
  EXPECT_EQ(replayed.exit_code, 1) << replayed;
  EXPECT_THAT(replayed.out, tiny);
}

}  // namespace
}  // namespace reweave::test

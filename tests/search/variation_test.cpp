// What a default campaign varies besides the order of tasks, and what its report says of each kind.
#include <array>
#include <set>
#include <sstream>

#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class World : public CampaignTest {
 protected:
  static Words in_world(Words mode) {
    mode.insert(mode.begin(), "search/world");
    return mode;
  }

  Result explore(Words flags, const Words& mode, int seed = 1) const {
    flags.insert(flags.end(), {"--start-time", "2031-03-04T05:06:07Z"});
    return cli("run", arguments(std::move(flags), in_world(mode), seed));
  }

  /// The insights of a failure, which must also replay.
  std::string insights_on(const Words& mode, const Words& flags = {"--runs", "200"}, int seed = 1) const {
    const Result found = explore(flags, mode, seed);
    EXPECT_EQ(found["verdict"], "failure") << found;
    expect_replay(found);
    return found["insights"].dump();
  }

  void expect_pass(Words flags, const Words& mode) const {
    flags.insert(flags.end(), {"--runs", "100"});
    const Result run = explore(flags, mode);
    EXPECT_EQ(run["verdict"], "pass") << run;
  }

  std::string pass_text(Words flags, const Words& mode) const {
    flags.insert(flags.end(), {"--runs", "10"});
    return cli_text("run", arguments(std::move(flags), in_world(mode))).out;
  }

  /// As a report shows the line of the program that holds `text`.
  static std::string line_with(const std::string& text) {
    const std::string source = read_file(REWEAVE_SOURCE_DIR "/tests/search/programs/world.c");
    const std::string before = source.substr(0, source.find(text));
    return "world.c:" + std::to_string(std::ranges::count(before, '\n') + 1);
  }
};

TEST_F(World, BlamesTheTaskWhoseLatenessMattersAndNoBystander) {
  for (int seed = 1; seed <= 3; ++seed) {
    EXPECT_THAT(insights_on({"one_late", "100"}, {"--runs", "200"}, seed),
                AllOf(HasSubstr("Fails only if needed#2 starts at least 100 ms late; the sleep at " +
                                line_with("usleep(number")),
                      HasSubstr("--without lateness")));
  }
}

TEST_F(World, NamesEachTaskThatWouldDo) {
  for (int seed = 1; seed <= 3; ++seed) {
    EXPECT_THAT(insights_on({"either_late", "100"}, {"--runs", "100"}, seed),
                HasSubstr("Fails only if needed#1 or needed#2 starts at least 100 ms late"));
  }
}

TEST_F(World, NamesAllTasksThatMustBeLate) {
  EXPECT_THAT(insights_on({"both_late", "10"}, {"--runs", "400"}),
              HasSubstr("needed#1 starts at least 10 ms late and needed#2 starts at least 10 ms late"));
}

TEST_F(World, HoldsATaskUpOverManyTimers) {
  EXPECT_THAT(insights_on({"retries"}), HasSubstr("needed#1 starts at least 50 ms late"));
}

TEST_F(World, ShrinksLatenessToTheLeastThatFailsEvenWithOneThread) {
  EXPECT_THAT(insights_on({"time_bound", "37"}, {"--runs", "60"}),
              HasSubstr("Fails only if main runs at least 37 ms late"));
}

TEST_F(World, SaysWhichSignalInterruptedWhichCall) {
  EXPECT_THAT(
      insights_on({"interrupted"}, {"--runs", "100"}),
      AllOf(HasSubstr("30 ms late"), HasSubstr("SIGALRM made poll return EINTR at " + line_with("poll(&")),
            Not(HasSubstr("timeout"))));
}

TEST_F(World, LatenessIsBoundedAndCanBeTurnedOff) {
  expect_pass({}, {"time_bound", "251"});
  expect_pass({"--max-late", "90ms"}, {"either_late", "100"});
  expect_pass({"--without", "lateness"}, {"either_late", "100"});
  EXPECT_THAT(insights_on({"either_late", "900"}, {"--max-late", "1s", "--runs", "60"}),
              HasSubstr("900 ms late"));
  EXPECT_THAT(insights_on({"either_late", "60000"}, {"--clock", "late"}), HasSubstr("60 s late"));
}

TEST_F(World, MaxLateBindsAScheduleFromHistory) {
  ASSERT_EQ(explore({"--clock", "late"}, {"either_late", "900"})["verdict"], "failure");
  const auto again = [this](const std::string& most) {
    return cli("run",
               {"--runs", "1", "--max-late", most, "--", program("search/world"), "either_late", "900"});
  };
  EXPECT_EQ(again("899ms")["verdict"], "pass");
  EXPECT_EQ(again("900ms")["verdict"], "failure");
}

TEST_F(World, ATightBoundDoesNotHideADeadlock) {
  int both = 0;
  for (int seed = 1; seed <= 3; ++seed) {
    const Result found = explore({}, {"bound_and_deadlock"}, seed);
    EXPECT_EQ(found["verdict"], "deadlock") << found;
    both += found["failures"].size() == 2 ? 1 : 0;
  }
  EXPECT_GT(both, 0);
}

TEST_F(World, NamesTheReadingsBetweenWhichAPeriodMustEnd) {
  for (const auto& [seconds, unit] : {std::pair("1", "second"), {"60", "minute"}, {"86400", "day"}}) {
    EXPECT_THAT(insights_on({"same_period", seconds}, {"--without", "lateness"}),
                AllOf(HasSubstr(std::string("Fails only if the ") + unit +
                                " changes between the readings of the clock at " +
                                line_with("first of the pair") + " and " + line_with("second of the pair")),
                      HasSubstr("--without time-of-day")));
  }
  expect_pass({"--without", "time-of-day"}, {"same_period", "1"});
}

TEST_F(World, VariesASeedThatIsTakenFromTheClock) {
  EXPECT_THAT(insights_on({"seeded_by_time"}), HasSubstr("Fails only at some times of day"));
}

TEST_F(World, DrawsNewRandomBytesBeforeAndAfterTheFirstSpawn) {
  for (const char* mode : {"early_draw", "later_draw"}) {
    EXPECT_THAT(insights_on({mode}), AllOf(HasSubstr("only with this random draw"),
                                           Not(HasSubstr("addresses")), HasSubstr("--without randomness")));
    const Result fixed = explore({"--without", "randomness", "--keep-going", "--runs", "60"}, {mode});
    EXPECT_TRUE(fixed["failures"].empty() || fixed["failures"][0]["count"] == 60) << fixed;
  }
}

TEST_F(World, MovesTheHeapMappingsAndStacksByWhatTheSearchIgnores) {
  ASSERT_EQ(explore({"--runs", "10", "--record", "all"}, {"addresses"})["verdict"], "pass");
  constexpr std::array<std::uint64_t, 4> kUnits{4096, 4096, 4096, 256};
  std::array<std::set<std::uint64_t>, 4> seen;
  const Result listed = cli("list");
  for (const auto& recording : nlohmann::json::parse(listed.out)) {
    std::istringstream lines(cli("show", {recording["id"]})["output"].get<std::string>());
    for (std::size_t region = 0; region < seen.size(); ++region) {
      std::uint64_t address = 0;
      lines >> std::hex >> address;
      seen.at(region).insert(address);
      EXPECT_EQ((address - *seen.at(region).begin()) % kUnits.at(region), 0) << region;
    }
  }
  for (const auto& region : seen) EXPECT_GT(region.size(), 1);
}

TEST_F(World, BlamesTheLayout) {
  EXPECT_THAT(insights_on({"hashed_address"}),
              AllOf(HasSubstr("Fails only with some addresses"), HasSubstr("--without addresses")));
}

TEST_F(World, TellsOfOtherNumbersOfCpusUnlessOneIsFixed) {
  for (const char* cpus : {"2", "4", "8"}) EXPECT_EQ(explore({}, {"few_cpus", cpus})["verdict"], "failure");
  const Result with_history =
      cli("run", {"--cpus", "3", "--runs", "30", "--", program("search/world"), "few_cpus", "8"});
  EXPECT_EQ(with_history["verdict"], "pass") << with_history;
  EXPECT_EQ(explore({"--cpus", "3"}, {"few_cpus", "3"})["runs"], 1);
}

TEST_F(World, KeepsToTheRealCpusOnceTheProgramHasListedThem) {
  expect_pass({}, {"checks_cpu_list"});
  expect_pass({}, {"checks_cpu_list", "8"});
}

TEST_F(World, APinKeepsTheSetUp) {
  for (const Words& mode : {Words{"same_period", "86400"},
                            {"early_draw"},
                            {"later_draw"},
                            {"few_cpus", "8"},
                            {"hashed_address"},
                            {"time_bound", "5"}}) {
    const Result found = explore({"--runs", "150", "--without", "spurious-wakeups,exit"}, mode);
    ASSERT_EQ(cli("export", {found["id"], "--format", "schedule", "-o", "pin.schedule"}).exit_code, 0);
    const Result replayed = cli("replay", {"pin.schedule", "--", program("search/world")});
    EXPECT_EQ(replayed["verdict"], "failure") << mode.front() << replayed;
    EXPECT_EQ(cli("verify", {"pin.schedule", "--runs", "1", "--", program("search/world")})["reproduced"],
              true);
  }
}

TEST_F(World, APassSaysWhatWasVariedAndWhatWasNot) {
  EXPECT_THAT(pass_text({}, {"one_late", "1000"}),
              HasSubstr("\nVaried: the order of tasks, lateness of up to 250 ms, addresses"));
  EXPECT_THAT(
      pass_text({"--without", "addresses", "--cpus", "2"}, {"few_cpus", "1"}),
      HasSubstr("\nNothing was varied.\nMet and not varied: addresses (turned off), the number of CPUs"));
  EXPECT_THAT(pass_text({}, {"system_file"}),
              HasSubstr("\nMet and not modelled: files under /proc or /sys."));
  EXPECT_THAT(explore({"--runs", "3"}, {"few_cpus", "1"})["varied"].dump(),
              HasSubstr(R"("addresses","cpus")"));
}

TEST_F(World, ChooseHasACFormThatIsZeroOutsideReweave) {
  EXPECT_EQ(run_command({program("search/world"), "three_faults"}).exit_code, 0);
  const Result found = explore({}, {"three_faults"});
  EXPECT_THAT(report_of(found), ContainsRegex("CHOOSE\\(2\\) returns 1 +world.c"));
  expect_pass({"--without", "choose"}, {"three_faults"});
}

TEST_F(World, WrongFlagsAreNamed) {
  for (const auto& [flags, complaint] :
       {std::pair(Words{"--without", "lateness,"}, "--without wants one of lateness, time-of-day"),
        {{"--clock", "strict", "--max-late", "1s"}, "--max-late needs --clock loaded or late"},
        {{"--clock", "loaded", "--strategy", "exhaustive"}, "use --clock late"},
        {{"--cpus", "0"}, "--cpus wants a whole number"}}) {
    const Result refused = explore(flags, {"addresses"});
    EXPECT_EQ(refused.exit_code, 2);
    EXPECT_THAT(refused.err, HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace reweave::test

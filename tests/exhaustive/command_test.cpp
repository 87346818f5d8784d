// --strategy exhaustive as a user meets it.
#include <nlohmann/json.hpp>

#include "tests/support/cli.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Exhaustive : public CliTest {
 protected:
  static Words words_for(Words flags, Words command) {
    flags.insert(flags.begin(), {"--strategy", "exhaustive"});
    flags.emplace_back("--");
    command[0] = program("exhaustive/" + command[0]);
    flags.insert(flags.end(), command.begin(), command.end());
    return flags;
  }

  [[nodiscard]] Result search(const Words& command, const Words& flags = {},
                              const Options& options = {}) const {
    return cli("run", words_for(flags, command), options);
  }

  [[nodiscard]] std::string text_of(const Words& command, const Words& flags = {}) const {
    return cli_text("run", words_for(flags, command)).out;
  }

  /// What reweave::explore says of a body.
  [[nodiscard]] std::string report_of(Words words) const {
    words.insert(words.begin(), program("exhaustive/bodies"));
    return run_command(words, {.directory = folder().path()}).out;
  }

  static void expect_exhausted(const Result& result) {
    EXPECT_EQ(result.exit_code, 0) << result;
    EXPECT_EQ(result["exhausted"], true) << result;
  }

  /// By the search itself, rather than by the random runs after it.
  void expect_found(const Result& result, const std::string& verdict) const {
    ASSERT_EQ(result["verdict"], verdict) << result;
    EXPECT_EQ(result["exhausted"], false);
    EXPECT_EQ(result["random_runs"], 0) << result;
    const Result again = cli("replay", {result["id"]});
    EXPECT_EQ(again["verdict"], verdict) << again;
    EXPECT_EQ(again["trace_hash"], result["trace_hash"]);
  }
};

struct TraceCount {
  std::string name;
  int size;
  int traces;
};

class Traces : public Exhaustive, public ::testing::WithParamInterface<TraceCount> {};

TEST_P(Traces, AreEachCompletedOnce) {
  const auto& [name, size, traces] = GetParam();
  const Result inside = run_command({program("exhaustive/traces"), name, std::to_string(size), "library"},
                                    {.directory = folder().path()});
  expect_exhausted(inside);
  EXPECT_EQ(inside["runs"], traces);

  // A whole program costs a fork for each run, so the large ones have their bubble explored.
  Words command{"traces", name, std::to_string(size)};
  if (traces > 256) command.emplace_back("library");
  const Result outside = search(command, {"--jobs", "3", "--runs", "10000"});
  expect_exhausted(outside);
  EXPECT_EQ(outside["runs"], traces);
}

INSTANTIATE_TEST_SUITE_P(Known, Traces,
                         ::testing::Values(TraceCount{"readers", 2, 4}, TraceCount{"readers", 8, 256},
                                           TraceCount{"readers", 13, 8192}, TraceCount{"lastzero", 5, 64},
                                           TraceCount{"lastzero", 10, 3328}, TraceCount{"indexer", 12, 8},
                                           TraceCount{"indexer", 15, 4096}),
                         [](const auto& test) { return test.param.name + std::to_string(test.param.size); });

struct Bug {
  std::string program;
  std::string scenario;
  std::string verdict = "failure";
};

class Bugs : public Exhaustive, public ::testing::WithParamInterface<Bug> {};

TEST_P(Bugs, AreFoundAndTheirFixesExhausted) {
  const Bug& bug = GetParam();
  expect_found(search({bug.program, bug.scenario},
                      {"--runs", "2000", "--hang-timeout", bug.verdict == "hang" ? "100ms" : "2s"}),
               bug.verdict);
  expect_exhausted(search({bug.program, bug.scenario, "fixed"}, {"--runs", "2000"}));
}

INSTANTIATE_TEST_SUITE_P(
    Small, Bugs,
    ::testing::Values(Bug{"plain", "philosophers", "deadlock"}, Bug{"plain", "no_predicate"},
                      Bug{"plain", "opposite_transfers"}, Bug{"plain", "wrong_waiter", "deadlock"},
                      Bug{"plain", "timer_tie"}, Bug{"plain", "timeout_tie"}, Bug{"plain", "static_variable"},
                      Bug{"plain", "try_join"}, Bug{"plain", "detached"}, Bug{"plain", "pipe_order"},
                      Bug{"atomics", "test_then_set"}, Bug{"atomics", "retried_swap"},
                      Bug{"atomics", "spin_for_sleeper"}, Bug{"atomics", "spin_for_ever", "hang"},
                      Bug{"atomics", "fortieth_try"}, Bug{"atomics", "fortieth_try_in_memory"},
                      Bug{"atomics", "latch"}),
    [](const auto& test) { return test.param.scenario; });

TEST_F(Exhaustive, SeesTheRuntimeMakeAPromiseReadyAtAThreadsExit) {
  EXPECT_EQ(search({"atomics", "ready_at_exit"})["verdict"], "failure");
}

struct Obstacle {
  std::string program;
  std::string scenario;
  std::string gap;
};

class Obstacles : public Exhaustive, public ::testing::WithParamInterface<Obstacle> {};

TEST_P(Obstacles, WithdrawTheClaim) {
  const Obstacle& obstacle = GetParam();
  const Result result =
      search({obstacle.program, obstacle.scenario}, {"--runs", "8"}, {.keep_input_open = true});
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_EQ(result["exhausted"], false);
  EXPECT_TRUE(result["assumptions"].empty());
  ASSERT_EQ(result["gaps"].size(), 1) << result;
  EXPECT_EQ(result["gaps"][0]["name"], obstacle.gap);
}

INSTANTIATE_TEST_SUITE_P(Each, Obstacles,
                         ::testing::Values(Obstacle{"plain", "hidden_loop", "hidden-loop"},
                                           Obstacle{"plain", "future", "hidden-atomics"},
                                           Obstacle{"plain", "nondeterministic", "nondeterministic"},
                                           Obstacle{"plain", "reads_input", "outside"},
                                           Obstacle{"plain", "signals", "unmodelled"},
                                           Obstacle{"plain", "many_tasks", "too-many-tasks"},
                                           Obstacle{"atomics", "unseen_write", "unmodelled"},
                                           Obstacle{"atomics", "counting_spin", "too-long"},
                                           Obstacle{"atomics", "spin_until_deadline", "clock"}),
                         [](const auto& test) { return test.param.scenario; });

TEST_F(Exhaustive, CountsEachOrderOfThePhilosophersAndSaysWhatThatRestsOn) {
  // Each fork goes first to one neighbour or the other, and two of those 32 ways are cycles.
  const std::string text = text_of({"plain", "philosophers", "fixed"});
  EXPECT_THAT(text, HasSubstr("Exhausted: every schedule passes (30 runs completed"));
  for (const char* part :
       {"plain build", "data races", "sequential consistency", "relaxed clock", "1 spurious wakeup"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST_F(Exhaustive, ATurnThatChangesNothingIsNoNewSchedule) {
  const Result spinning = search({"atomics", "spin_lock"});
  expect_exhausted(spinning);
  EXPECT_GT(spinning["abandoned"], 0);
  // 3! orders of taking the lock. A first turn counts if it leaves its mark on a register.
  EXPECT_GE(spinning["runs"], 6);
  EXPECT_LE(spinning["runs"], 100);
  expect_exhausted(search({"plain", "locked_polling"}));
}

TEST_F(Exhaustive, ALapThatIsCountedIsNoLivelock) {
  expect_found(search({"plain", "ninth_refusal"}, {"--no-shrink"}), "failure");
}

TEST_F(Exhaustive, TriesEachTaskAsTheFirstToReachABodysStatic) {
  for (const char* name : {"static", "flag", "lock"})
    EXPECT_THAT(report_of({name}), AllOf(HasSubstr("FAILURE"), Not(HasSubstr("random schedule")))) << name;
  for (const char* name : {"static", "flag"})
    EXPECT_THAT(report_of({name, "fixed"}), HasSubstr("every schedule passes (3 runs completed")) << name;
  EXPECT_THAT(report_of({"lock", "fixed"}), HasSubstr("every schedule passes"));
}

TEST_F(Exhaustive, SeesThatDerivingAContextRacesWithItsCancel) {
  EXPECT_THAT(report_of({"context"}), AllOf(HasSubstr("FAILURE"), Not(HasSubstr("random schedule"))));
}

TEST_F(Exhaustive, WarnsOfAtomicsThatAPlainBuildHides) {
  EXPECT_THAT(text_of({"plain", "throwing"}), HasSubstr("Warning: the program has code from <atomic>"));
  EXPECT_THAT(text_of({"locks"}), AllOf(HasSubstr("every schedule passes"), Not(HasSubstr("Warning"))));
  EXPECT_EQ(search({"traces", "readers", "1"})["warnings"], nlohmann::json::array());
}

TEST_F(Exhaustive, ClaimsNothingWhenTheBudgetEndsFirst) {
  const Result result = search({"plain", "big"}, {"--runs", "50"});
  EXPECT_EQ(result["verdict"], "pass");
  EXPECT_EQ(result["runs"], 50);
  EXPECT_EQ(result["exhausted"], false);
  const std::string text = text_of({"plain", "big"}, {"--time", "50ms"});
  EXPECT_THAT(text, HasSubstr("Not exhausted: the budget ended first"));
  EXPECT_THAT(text, Not(HasSubstr("every schedule")));
}

TEST_F(Exhaustive, ABudgetThatIsJustEnoughWillDo) {
  expect_exhausted(search({"traces", "readers", "3"}, {"--runs", "8"}));
  EXPECT_EQ(search({"traces", "readers", "3"}, {"--runs", "7"})["exhausted"], false);
}

TEST_F(Exhaustive, SearchesTheSmallestBoundFirst) {
  const Result within = search({"plain", "two_preemptions"}, {"--max-preemptions", "1"});
  EXPECT_EQ(within["verdict"], "pass") << within;
  EXPECT_EQ(within["exhausted"], false);
  EXPECT_EQ(within["covered_preemptions"], 1);
  EXPECT_THAT(text_of({"plain", "lost_update"}, {"--max-preemptions", "0"}),
              HasSubstr("Not exhausted, but every schedule with at most 0 preemptions passes"));

  const Result found = search({"plain", "two_preemptions"}, {"--max-preemptions", "9", "--no-shrink"});
  expect_found(found, "failure");
  EXPECT_EQ(found["preemptions"], 2);
  EXPECT_EQ(found["covered_preemptions"], 1);
}

TEST_F(Exhaustive, ABoundMakesABigTestSmall) {
  const Result result = search({"plain", "big"}, {"--max-preemptions", "1"});
  EXPECT_EQ(result["covered_preemptions"], 1) << result;
  EXPECT_EQ(result["exhausted"], false);
}

TEST_F(Exhaustive, ABoundThatLeavesNothingOutExhausts) {
  expect_exhausted(search({"traces", "readers", "2"}, {"--max-preemptions", "50"}));
}

TEST_F(Exhaustive, ShrinksAFailure) {
  const Result whole = search({"plain", "philosophers"}, {"--jobs", "1", "--no-shrink"});
  const Result shrunk = search({"plain", "philosophers"}, {"--jobs", "1"});
  EXPECT_EQ(shrunk["verdict"], "deadlock");
  EXPECT_LT(shrunk["preemptions"], whole["preemptions"]) << shrunk;
}

TEST_F(Exhaustive, ItsOwnKindsOfScheduleSurviveAFile) {
  for (const Words& command :
       {Words{"atomics", "spin_for_sleeper"}, {"atomics", "fortieth_try"}, {"plain", "no_predicate"}}) {
    const Result found = search(command, {"--no-shrink"});
    ASSERT_EQ(cli_text("export", {found["id"], "--format", "schedule", "-o", "bug.schedule"}).exit_code, 0);
    const Result again =
        cli("replay", {"bug.schedule", "--", program("exhaustive/" + command[0]), command[1]});
    EXPECT_EQ(again["verdict"], "failure") << again;
    EXPECT_EQ(again["trace_hash"], found["trace_hash"]);
  }
}

TEST_F(Exhaustive, KeepsGoingThroughFailures) {
  const Result result = search({"plain", "philosophers"}, {"--keep-going", "--no-shrink"});
  EXPECT_EQ(result["verdict"], "deadlock");
  EXPECT_EQ(result["exhausted"], true) << result;
  EXPECT_EQ(result["runs"], 31);
}

TEST_F(Exhaustive, HonoursItsOtherBounds) {
  expect_exhausted(search({"plain", "no_predicate"}, {"--max-spurious-wakeups", "0"}));
  expect_exhausted(search({"plain", "timer_tie", "fixed"}, {"--clock", "late", "--max-late-timers", "0"}));
  expect_found(search({"plain", "timer_tie", "fixed"}, {"--clock", "late"}), "failure");
  expect_found(search({"plain", "oversleeping"}, {"--clock", "late"}), "failure");
}

TEST_F(Exhaustive, ChecksAPassAgainstRandomRuns) {
  for (const Words& flags : {Words{}, {"--max-spurious-wakeups", "0"}, {"--max-preemptions", "1"}}) {
    const std::string text = text_of({"plain", "hidden_atomic"}, flags);
    EXPECT_THAT(text, HasSubstr("FAILURE"));
    EXPECT_THAT(text, HasSubstr("then a random schedule failed"));
    EXPECT_THAT(text, Not(HasSubstr("every schedule")));
  }
}

/// Only a replay that collects stacks has the unwinder set itself up before the program's first exception.
TEST_F(Exhaustive, CoversTasksThatThrow) { expect_exhausted(search({"plain", "throwing"})); }

TEST_F(Exhaustive, FindsADataRaceOrSearchesPastIt) {
  expect_found(search({"atomics", "data_race"}), "race");
  expect_found(search({"atomics", "data_race"}, {"--races", "off"}), "failure");
}

TEST_F(Exhaustive, RefusesWhatItCannotDo) {
  const Result sharded = cli_text("run", words_for({"--shard", "1/2"}, {"plain", "big"}));
  EXPECT_EQ(sharded.exit_code, 2);
  EXPECT_THAT(sharded.err, HasSubstr("cannot be split into shards"));
  const Result alone = cli_text("run", {"--max-preemptions", "1", "--", program("exhaustive/plain"), "big"});
  EXPECT_EQ(alone.exit_code, 2);
  EXPECT_THAT(alone.err, HasSubstr("--strategy exhaustive"));
  EXPECT_EQ(search({"plain", "big"}, {"--max-preemptions", "-1"}).exit_code, 2);
}

}  // namespace
}  // namespace reweave::test

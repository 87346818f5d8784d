// Options, state that outlasts a run, and limits.
#include <cstdlib>
#include <mutex>

#include "tests/library/bubble.h"
#include "tests/support/files.h"

namespace bubbles {
namespace {

void lose_an_update() {
  std::mutex mutex;
  int total = 0;
  const auto add = [&] {
    std::unique_lock lock(mutex);
    const int seen = total;
    lock.unlock();
    lock.lock();
    total = seen + 1;
  };
  std::thread other(add);
  add();
  other.join();
  check(total == 2, "both updates count");
}

TEST(Explore, ASeedDecidesTheCampaign) {
  const Options options{.strategy = Strategy::random, .shrink = false, .history = false};
  const Result first = explore(lose_an_update, options);
  const Result second = explore(lose_an_update, options);
  EXPECT_THAT(first, EndsIn(Verdict::failure, "reweave replay " + first.id));
  EXPECT_THAT(first.message, HasSubstr("both updates count"));
  EXPECT_EQ(first.seed, 1);
  EXPECT_EQ(first.runs, second.runs);
  EXPECT_EQ(first.trace_hash, second.trace_hash);
}

TEST(Explore, CountsRunsOverJobsAndStopsOnTime) {
  const Result counted = explore([] { spawn([] {}); }, {.runs = 12'345, .jobs = 3});
  EXPECT_EQ(counted.runs, 12'345);
  EXPECT_EQ(counted.tasks, 2);
  expect_pass(explore([] {}, {.runs = kUnlimitedRuns, .time = 20ms}));
}

TEST(Explore, RefusesOptionsThatMakeNoSense) {
  const auto with = [](const Options& options) {
    return usage_error([&] { static_cast<void>(explore([] {}, options)); });
  };
  EXPECT_THAT(with({.runs = 0}), HasSubstr("runs"));
  EXPECT_THAT(with({.jobs = 0}), HasSubstr("jobs"));
  EXPECT_THAT(with({.hang_timeout = -1s}), HasSubstr("hang-timeout"));
}

TEST(Explore, AnArchiveThatCannotBeWrittenIsNoPass) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "file", "text");
  const Result result = explore([] {}, {.archive = folder / "file"});
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(result.report, HasSubstr(folder / "file"));
}

TEST(Explore, TheClockPolicyIsAnOption) {
  const auto sleep_as_synchronisation = [] {
    bool started = false;
    const std::jthread thread([&] { started = true; });
    sleep_for(100ms);
    check(started);
  };
  expect_pass(explore(sleep_as_synchronisation));
  EXPECT_EQ(explore(sleep_as_synchronisation, {.clock = Clock::late}).verdict, Verdict::failure);
}

TEST(State, WhatIsCapturedByValueIsFreshAndTheCallerSeesNoChange) {
  int changed = 0;
  expect_pass(explore([&changed, uses = 0]() mutable { return ++changed, ++uses == 1; }));
  EXPECT_EQ(changed, 0);
}

TEST(State, AFailureThatNeedsAnEarlierRunSaysSo) {
  int uses = 0;
  const auto once = [&] { return ++uses == 1; };
  const Result shared = explore(once, {.runs = 30});
  EXPECT_EQ(shared.verdict, Verdict::failure);
  EXPECT_FALSE(shared.reproducible);
  EXPECT_THAT(shared.report, HasSubstr("Options::isolate"));
  expect_pass(explore(once, {.runs = 30, .isolate = true}));
}

TEST(State, ARealBugIsReproducibleAlthoughRunsDiffer) {
  int earlier_runs = 0;
  const auto body = [&] {
    for (int task = earlier_runs++ % 5; task > 0; --task) std::thread([] {}).join();
    lose_an_update();
  };
  EXPECT_THAT(explore(body), EndsIn(Verdict::failure, "both updates count"));
}

TEST(Limits, TooManyTasksAreRefused) {
  const auto crowd = [] {
    for (;;) spawn([] { sleep_for(1s); });
  };
  const Result result = explore(crowd, {.runs = 1, .strategy = Strategy::random, .hang_timeout = 30s});
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(result.report, HasSubstr("more than 25000 tasks"));
}

}  // namespace
}  // namespace bubbles

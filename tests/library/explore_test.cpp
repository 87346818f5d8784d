// Options, state that outlasts a run, and limits.
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <random>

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
  EXPECT_EQ(explore(sleep_as_synchronisation, {.runs = 100, .clock = Clock::loaded}).verdict,
            Verdict::failure);
  expect_pass(explore(sleep_as_synchronisation, {.clock = Clock::loaded, .max_late = 90ms}));
}

TEST(Explore, VariesChoicesAndRandomBytesAndOtherKindsOnRequest) {
  EXPECT_EQ(choose(5), 0);
  const auto last_choice = [] { return choose(5) != 4; };
  EXPECT_EQ(explore(last_choice).verdict, Verdict::failure);
  expect_pass(explore(last_choice, {.without = "choose"}));
  EXPECT_EQ(explore([] { return std::random_device()() % 32 != 0; }).verdict, Verdict::failure);

  const auto starts_in_2000 = [] { return std::time(nullptr) == 946'684'800; };
  expect_pass(explore(starts_in_2000));
  EXPECT_EQ(explore(starts_in_2000, {.with = "time-of-day"}).verdict, Verdict::failure);
}

TEST(State, WhatIsCapturedByValueIsFreshAndTheCallerSeesNoChange) {
  int changed = 0;
  expect_pass(explore([&changed, uses = 0]() mutable { return ++changed, ++uses == 1; }));
  EXPECT_EQ(changed, 0);
}

TEST(State, EachRunHasFreshStatics) {
  int uses = 0;
  const auto once = [&] { return ++uses == 1; };
  expect_pass(explore(once));
  expect_pass(explore(once, {.runs = 30, .isolate = true}));
  // A real thread cannot be restored, so each run has a new worker.
  expect_pass(explore(once, {.runs = 30, .setup = [] { std::thread(pause).detach(); }}));
}

TEST(State, ALongCampaignDoesNotBlameABodyForSharedStatics) {
  int uses = 0;
  const Result result = explore([&] { return ++uses == 1; }, {.runs = 3000});
  expect_pass(result);
  EXPECT_EQ(result.runs, 3000);
}

TEST(State, ABugInTheFirstUseOfAStaticIsFoundWithEverySeed) {
  std::mutex mutex;
  int made = 0;
  const auto make_once = [&] {
    std::unique_lock lock(mutex);
    if (made != 0) return;
    lock.unlock();
    lock.lock();
    ++made;
  };
  const auto body = [&] {
    std::thread first(make_once), second(make_once);
    first.join();
    second.join();
    check(made == 1, "made once");
  };
  for (std::uint64_t seed = 1; seed <= 10; ++seed)
    EXPECT_THAT(explore(body, {.seed = seed, .shrink = false, .history = false}),
                EndsIn(Verdict::failure, "made once"));
}

TEST(State, FilesOfTheSetUpAreAsEachRunExpects) {
  const auto path = [] { return std::filesystem::temp_directory_path() / "file"; };
  expect_pass(explore([&] { return std::filesystem::remove(path()); },
                      {.runs = 20, .setup = [&] { test::write_file(path(), "text"); }}));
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

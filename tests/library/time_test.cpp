// The clock, wait(), timers and contexts.
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "tests/library/bubble.h"

namespace bubbles {
namespace {

/// Counts the ticks of a 30 s ticker.
struct Refresher {
  Refresher() {
    group.spawn([this] {
      const Ticker ticker(30s);
      while (select(on_recv(ticker.chan()), on_recv(quit)) == 0) ++count;
    });
  }
  void stop() {
    quit.close();
    group.wait();
  }
  /// Looks at the channel first, so that there is a switch point as a lock would give.
  int look() { return static_cast<int>(quit.size()) + count; }

  int count = 0;
  Chan<> quit;
  WaitGroup group;
};

REWEAVE_TEST(Clock, Row1_StartsInTheYear2000) {
  EXPECT_EQ(std::chrono::system_clock::now().time_since_epoch().count(), 946'684'800'000'000'000);
  EXPECT_EQ(elapsed(), 0ns);
  sleep_for(1h);  // The next run starts there again.
}

TEST(Clock, Row1_BubblesThatRunAtOnceKeepSeparateClocks) {
  const auto sleeper = [](Nanoseconds length, const char* name) {
    return explore([length] { return sleep_for(length), elapsed() == length; }, {.name = name});
  };
  Result other;
  std::thread thread([&] { other = sleeper(1h, "an hour"); });
  expect_pass(sleeper(1s, "a second"));
  thread.join();
  expect_pass(other);
}

REWEAVE_TEST(Clock, Row2_OnlySleepingMovesIt, .runs = 10) {
  std::atomic<int> work = 0;
  while (++work < 100'000) {
  }
  for (int turn = 0; turn < 100; ++turn) std::this_thread::yield();
  EXPECT_EQ(elapsed(), 0ns);
  sleep_for(1ns);
  EXPECT_EQ(elapsed(), 1ns);
}

REWEAVE_TEST(Wait, Row3_LetsTheLastTickBeHandled) {
  Refresher refresher;
  advance(90s);
  EXPECT_EQ(refresher.look(), 3);
  refresher.stop();
}

TEST(Wait, Row4_WithoutItTheLastTickRaces) {
  const auto count_after = [](Nanoseconds length) {
    return outcomes([length] {
      Refresher refresher;
      sleep_for(length);
      const int count = refresher.look();
      refresher.stop();
      return std::to_string(count);
    });
  };
  EXPECT_THAT(count_after(90s), ElementsAre("2", "3"));
  EXPECT_THAT(count_after(90s + 1ns), ElementsAre("3"));
}

REWEAVE_TEST(Wait, Row5_NeverMovesTheClock) {
  Refresher refresher;
  wait();
  wait();
  EXPECT_EQ(refresher.count, 0);
  EXPECT_EQ(elapsed(), 0ns);
  refresher.stop();
}

REWEAVE_TEST(Wait, Row6_AnyTaskMayCallIt) {
  const Chan<Nanoseconds> returned;
  spawn([returned] { wait(), returned.send(elapsed()); });
  sleep_for(1s);
  EXPECT_EQ(returned.recv(), 0ns);
  spawn([returned] { wait(), returned.send(elapsed()); });
  EXPECT_EQ(returned.recv(), 1s);  // It comes ahead of a deadlock.
  spawn([] { wait(); });           // And after the body, ahead of a leak.
}

REWEAVE_TEST(Wait, Row7_SeveralTasksReturnAtOneSettle) {
  int arrived = 0;
  WaitGroup group;
  for (int task = 0; task < 3; ++task) {
    group.spawn([&] {
      ++arrived;
      wait();
      EXPECT_EQ(arrived, 3);
    });
  }
  group.wait();
}

TEST(Wait, Row8_ThrowsOutsideABubble) {
  EXPECT_THAT(usage_error([] { wait(); }), HasSubstr("outside a bubble"));
  EXPECT_THAT(usage_error([] { advance(1s); }), HasSubstr("outside a bubble"));
  EXPECT_FALSE(in_bubble());
}

TEST(Timers, Row10_TiesComeInEveryOrder) {
  const auto orders = [](bool with_functions) {
    return outcomes([with_functions] {
      std::string order;
      for (const char name : {'a', 'b', 'c'}) {
        if (with_functions) {
          after_func(1s, [&order, name] { order += name; });
        } else {
          spawn([&order, name] { sleep_for(1s), order += name; });
        }
      }
      advance(1s);
      return order;
    });
  };
  EXPECT_THAT(orders(false), ElementsAre("abc", "acb", "bac", "bca", "cab", "cba"));
  EXPECT_THAT(orders(true), ElementsAre("abc", "acb", "bac", "bca", "cab", "cba"));
}

TEST(Timers, Row11_SelectTakesEitherOfTwoThatTie) {
  EXPECT_THAT(outcomes([] { return std::to_string(select(on_recv(after(1s)), on_recv(after(1s)))); }),
              ElementsAre("0", "1"));
}

REWEAVE_TEST(Timers, Row12_ThoseOfAnInstantFireAsABatch) {
  const Timer timer = after_func(1s, [] {});
  Refresher refresher;
  sleep_for(1s);
  EXPECT_FALSE(timer.stop());
  sleep_for(89s);
  refresher.stop();
  EXPECT_EQ(refresher.count, 3);
}

TEST(Timers, Row13_AValueThatTiesWithATimeoutCanWin) {
  const auto race = [] {
    const Chan<int> values(1);
    spawn([values] { sleep_for(1s), values.send(1); });
    return select(on_recv(values), on_recv(after(1s))) == 0 ? "value" : "timeout";
  };
  EXPECT_THAT(outcomes(race), ElementsAre("timeout", "value"));
}

TEST(Timers, Row14_SleepingForNothingMakesNoStep) {
  const Result result = explore([] { return sleep_for(0s), sleep_for(-1s), usleep(0), elapsed() == 0ns; });
  expect_pass(result);
  EXPECT_EQ(result.steps, explore([] {}).steps);
}

REWEAVE_TEST(Timers, Row15_NoDelayIsDueAtOnce) {
  sleep_for(5s);
  for (const Nanoseconds delay : {0s, -1s}) {
    std::optional<Time> value;
    select(on_recv(after(delay), [&](std::optional<Time> time) { value = time; }), otherwise());
    EXPECT_EQ(value, kStart + 5s);
  }
  bool called = false;
  EXPECT_FALSE(after_func(0s, [&] { called = true; }).stop());
  wait();
  EXPECT_TRUE(called);
  EXPECT_THAT(usage_error([] { Ticker(0s).stop(); }), HasSubstr("must be positive"));
}

REWEAVE_TEST(Timers, Row16_AFunctionRunsAsATask) {
  std::vector<Nanoseconds> times;
  const Timer timer = after_func(5s, [&] {
    times.push_back(elapsed());
    sleep_for(1s);
    times.push_back(elapsed());
  });
  advance(10s);
  EXPECT_FALSE(timer.reset(2s));
  advance(10s);
  EXPECT_THAT(times, ElementsAre(5s, 6s, 12s, 13s));
}

REWEAVE_TEST(Timers, Row17_StopAndResetSayWhetherItWasPending) {
  const Chan<Time> called(2);
  for (const Timer& timer : {Timer(1s), after_func(1h, [called] { called.send(Time::clock::now()); })}) {
    const Time start = Time::clock::now();
    EXPECT_TRUE(timer.stop());
    EXPECT_FALSE(timer.stop());
    EXPECT_FALSE(timer.reset(2s));
    EXPECT_TRUE(timer.reset(3s));
    const Chan<Time>& values = timer.chan() ? timer.chan() : called;
    EXPECT_EQ(values.recv(), start + 3s);
    EXPECT_FALSE(timer.stop());
    advance(1min);
    EXPECT_FALSE(is_ready(values));
  }
}

REWEAVE_TEST(Timers, Row18_AnUnreadValueIsDiscarded) {
  const Timer stopped(1s);
  const Timer reset(1s);
  advance(2s);
  EXPECT_EQ(stopped.chan().size() + stopped.chan().capacity(), 0);
  EXPECT_TRUE(stopped.stop());
  EXPECT_FALSE(is_ready(stopped.chan()));
  EXPECT_TRUE(reset.reset(1s));
  EXPECT_EQ(reset.chan().recv(), kStart + 3s);
}

REWEAVE_TEST(Timers, Row19_TheValueIsTheDueTime) {
  const Timer timer(1s);
  sleep_for(5s);
  EXPECT_EQ(timer.chan().recv(), kStart + 1s);
}

REWEAVE_TEST(Timers, Row20_ATickerKeepsItsOldestTickAndItsPhase) {
  const Ticker ticker(1s);
  sleep_for(5500ms);
  for (const auto due : {1s, 6s, 7s}) EXPECT_EQ(ticker.chan().recv(), kStart + due);
  sleep_for(1500ms);
  ticker.reset(10s);
  EXPECT_EQ(ticker.chan().recv(), kStart + 18500ms);
  sleep_for(1min);
  ticker.stop();
  EXPECT_FALSE(is_ready(ticker.chan()));
}

REWEAVE_TEST(Timers, ATickGoesToOneOfSeveralReceivers) {
  const Ticker ticker(1s);
  std::multiset<Time> ticks;
  WaitGroup group;
  for (int task = 0; task < 3; ++task)
    group.spawn([&] { ticks.insert(ticker.chan().recv().value_or(Time())); });
  group.wait();
  EXPECT_THAT(ticks, ElementsAre(kStart + 1s, kStart + 2s, kStart + 3s));
}

REWEAVE_TEST(Contexts, Row21_ATimeoutEndsItOnTime) {
  const Context context = Context().with_timeout(5s);
  const Context child = context.with_timeout(1h);
  EXPECT_EQ(child.deadline(), kStart + 5s);
  advance(5s - 1ns);
  EXPECT_EQ(context.error(), ContextError::none);
  advance(1ns);
  EXPECT_EQ(context.error(), ContextError::deadline_exceeded);
  EXPECT_EQ(child.error(), ContextError::deadline_exceeded);
  EXPECT_TRUE(child.token().stop_requested());
  EXPECT_EQ(Context().with_timeout(0s).error(), ContextError::deadline_exceeded);
}

TEST(Contexts, Row22_WithoutWaitTheTimeoutRaces) {
  const auto look = [] {
    const Context context = Context().with_timeout(5s);
    sleep_for(5s);
    return context.error() == ContextError::none ? "not yet" : "expired";
  };
  EXPECT_THAT(outcomes(look), ElementsAre("expired", "not yet"));
}

REWEAVE_TEST(Contexts, CancellingReachesChildrenAndStandardWaits) {
  const Context parent;
  const Context child = parent.with_timeout(1h).with_cancel();
  std::mutex mutex;
  std::condition_variable_any never;
  WaitGroup group;
  group.spawn([&] { child.done().recv(); });
  group.spawn([&] {
    std::unique_lock lock(mutex);
    EXPECT_FALSE(never.wait(lock, child.token(), [] { return false; }));
  });
  const Context sibling = parent.with_cancel();
  sibling.cancel();
  EXPECT_EQ(parent.error(), ContextError::none);
  parent.cancel();
  group.wait();
  EXPECT_EQ(child.error(), ContextError::cancelled);
  EXPECT_EQ(elapsed(), 0ns);
}

REWEAVE_TEST(Contexts, FollowAJthreadsToken) {
  const std::jthread thread([](const std::stop_token& token) { Context(token).done().recv(); });
}

TEST(Timers, Row23And24_ADeadlineAtTheMaximumNeverFires) {
  EXPECT_THAT(explore([] { after(Nanoseconds::max()).recv(); }), EndsIn(Verdict::deadlock, "timer"));
  EXPECT_THAT(explore([] { after(std::chrono::hours::max()).recv(); }), EndsIn(Verdict::deadlock, "timer"));
  EXPECT_THAT(explore([] { sleep_for(Nanoseconds::max()); }), EndsIn(Verdict::deadlock, "sleep"));
}

}  // namespace
}  // namespace bubbles

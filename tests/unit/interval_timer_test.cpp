#include "engine/kernel/time/interval_timer.h"

#include "tests/unit/engine_fixture.h"

namespace reweave::engine {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

class IntervalTimers : public EngineTest {
 protected:
  void start(Nanoseconds first, Nanoseconds period = {}) {
    timer_.set({.it_interval = to_timespec(period), .it_value = to_timespec(first)}, false);
  }
  [[nodiscard]] Nanoseconds remaining() const { return saturated(timer_.get().it_value); }
  static void advance(Nanoseconds span) { move_clock(now() + span, ClockMove::late); }

  int firings_ = 0;
  IntervalTimer timer_{[](Timer& timer) { ++*static_cast<int*>(timer.owner); }, &firings_};
};

TEST_F(IntervalTimers, FireOnceAtTheirDeadline) {
  start(5s);
  advance(5s - 1ns);
  EXPECT_EQ(remaining(), 1ns);
  EXPECT_EQ(timer_.collect(), 0U);
  EXPECT_EQ(firings_, 0);
  advance(1ns);
  EXPECT_EQ(firings_, 1);
  EXPECT_EQ(remaining(), 0s);
  EXPECT_EQ(timer_.collect(), 1U);
  EXPECT_EQ(timer_.collect(), 0U);
  EXPECT_EQ(next_deadline(), kNever);
}

TEST_F(IntervalTimers, StayIdleUntilCollectedAndKeepTheirPhase) {
  start(5s, 2s);
  advance(5s);
  EXPECT_EQ(next_deadline(), kNever);
  advance(4500ms);
  EXPECT_EQ(firings_, 1);
  EXPECT_EQ(remaining(), 1500ms);
  EXPECT_EQ(timer_.collect(), 3U);  // At 5, 7 and 9 seconds.
  EXPECT_EQ(next_deadline(), VirtualTime(11s));
}

TEST_F(IntervalTimers, FireAtOnceForADateThatHasPassed) {
  advance(10s);
  timer_.set({.it_interval = to_timespec(3s), .it_value = to_absolute(VirtualTime(1s))}, true);
  EXPECT_EQ(firings_, 1);
  EXPECT_EQ(timer_.collect(), 4U);  // At 1, 4, 7 and 10 seconds.
  EXPECT_EQ(remaining(), 3s);
}

TEST_F(IntervalTimers, AreStoppedByAZeroValue) {
  start(5s, 2s);
  start(0s, 2s);
  advance(1h);
  EXPECT_EQ(firings_, 0);
  EXPECT_EQ(timer_.collect(), 0U);
}

TEST_F(IntervalTimers, NeverFireBeyondTheEndOfTime) {
  timer_.set({.it_value = {.tv_sec = INT64_MAX}}, false);
  EXPECT_EQ(next_deadline(), kNever);
  EXPECT_EQ(firings_, 0);
}

TEST_F(IntervalTimers, RefuseWhatTheKernelRefuses) {
  EXPECT_TRUE(IntervalTimer::is_valid({.it_value = {0, 999'999'999}}));
  EXPECT_FALSE(IntervalTimer::is_valid({.it_value = {0, 1'000'000'000}}));
  EXPECT_FALSE(IntervalTimer::is_valid({.it_value = {-1, 0}}));
  EXPECT_FALSE(IntervalTimer::is_valid({.it_interval = {0, -1}}));
}

}  // namespace
}  // namespace reweave::engine

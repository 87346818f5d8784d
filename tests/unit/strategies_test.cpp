#include "engine/strategy/strategies.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <set>

#include "recorder/model/trace.h"
#include "tests/unit/engine_fixture.h"
#include "tests/unit/fake_run.h"

namespace reweave::engine {
namespace {

using testing::ElementsAre;
using Kind = Directive::Kind;
using Maker = Picker& (*)(RunView&, const Plan&, std::uint64_t);

constexpr std::uint64_t kSeeds = 300;
constexpr Plan kPlan{.parameter = 3, .length = 8};
constexpr TaskName kFirst = child_name(TaskName::root, 1);
constexpr TaskName kSecond = child_name(TaskName::root, 2);

std::size_t switches_in(const std::string& order) {
  std::string turns = order;
  return static_cast<std::size_t>(std::ranges::unique(turns).begin() - turns.begin()) - 1;
}

class RandomizedStrategy : public EngineTest, public testing::WithParamInterface<Maker> {
 protected:
  static void start(FakeRun& fake, std::uint64_t seed, std::uint32_t tasks) {
    fake.start(GetParam()(fake, kPlan, fold(seed, 1)), tasks);
  }
};

INSTANTIATE_TEST_SUITE_P(Each, RandomizedStrategy,
                         testing::Values(make_random, make_sticky, make_pct, make_pos));

TEST_P(RandomizedStrategy, TwoRunsOfOneSeedAgreeEvenSideBySide) {
  FakeRun one;
  FakeRun other;
  start(one, 7, 4);
  start(other, 7, 4);
  for (int round = 0; round < 100; ++round) ASSERT_EQ(one.step(3), other.step(3));
}

TEST_P(RandomizedStrategy, ReachesEveryOrderOfThreeSteps) {
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 10 * kSeeds; ++seed) {
    FakeRun fake;
    start(fake, seed, 2);
    orders.insert(fake.step(3));
  }
  EXPECT_EQ(orders.size(), 8);
}

TEST_P(RandomizedStrategy, MakesFewDeparturesOfEachKindAndOftenNone) {
  std::set<std::size_t> wakeups;
  std::set<std::size_t> faults;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    FakeRun fake;
    start(fake, seed, 3);
    fake.park(2);
    wakeups.insert(std::ranges::count(fake.step(100), '2'));
    std::size_t taken = 0;
    for (int call = 0; call < 100; ++call) taken += fake.choose(0, ChoiceKind::custom, 2);
    faults.insert(taken);
  }
  EXPECT_THAT(wakeups, ElementsAre(0, 1, 2));
  EXPECT_THAT(faults, testing::IsSupersetOf({0, 1, 2, 3}));
  EXPECT_LE(*faults.rbegin(), traits_of(ChoiceKind::custom).most_in_run);
}

TEST_P(RandomizedStrategy, TasksAreLateOnlyAsFarAsTheClockAllows) {
  using namespace std::chrono_literals;
  for (const auto& [clock, most] : {std::pair(Clock::relaxed, 0ms), std::pair(Clock::loaded, 250ms)}) {
    Nanoseconds latest{};
    for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
      FakeRun fake;
      fake.given.clock = clock;
      fake.so_far.met.add(Variation::time_of_day);
      fake.start(make_late_tasks(fake, GetParam()(fake, kPlan, fold(seed, 1)), 20, fold(seed, 2)), 2);
      fake.step(40);
      latest = std::max(latest, fake.now().time_since_epoch());
    }
    EXPECT_EQ(latest, most);
  }
}

TEST_P(RandomizedStrategy, TakesEveryWaiterAboutEquallyOften) {
  FakeRun fake;
  start(fake, 1, 1);
  std::array<int, 3> counts{};
  for (int call = 0; call < 3000; ++call) ++counts.at(fake.choose(0, ChoiceKind::waiter, 3));
  EXPECT_THAT(counts, testing::Each(testing::Gt(900)));
}

using Strategies = EngineTest;

TEST_F(Strategies, PctSwitchesAtMostOnceLessThanItsDepth) {
  for (std::uint32_t depth = 1; depth <= 4; ++depth) {
    std::size_t most = 0;
    for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
      FakeRun fake;
      fake.start(make_pct(fake, {.parameter = depth, .length = 50}, fold(seed, 1)), 3);
      most = std::max(most, switches_in(fake.step(50)));
    }
    EXPECT_EQ(most, depth - 1);
  }
}

TEST_F(Strategies, ABoundedWalkKeepsWithinItsPreemptionsAndNeverDeparts) {
  std::size_t most = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    FakeRun fake;
    fake.start(make_bounded_walk(fake, {.parameter = 2, .length = 20}, fold(seed, 1)), 3);
    most = std::max(most, switches_in(fake.step(50)));
    ASSERT_EQ(fake.choose(0, ChoiceKind::custom, 4), 0);
  }
  EXPECT_EQ(most, 2);
}

TEST_F(Strategies, TheDefaultPolicyStaysUntilAYieldAndThenTakesTheLongestWaiting) {
  FakeRun fake;
  fake.start(make_default_policy(fake), 3);
  EXPECT_EQ(fake.step(3), "000");
  fake.task(0).yielding = fake.task(1).yielding = true;
  EXPECT_EQ(fake.step(3), "122");
}

TEST_F(Strategies, AnExitWaitsForOtherTasksButNotForEver) {
  FakeRun fake;
  fake.start(make_delayed_exit(make_default_policy(fake), 1), 2);
  fake.task(0).pending.op = Op::exit;
  fake.task(1).yielding = true;
  EXPECT_EQ(fake.step(3000).find('0'), 2048);
}

class DirectedStrategy : public EngineTest {
 protected:
  void follow(std::vector<Directive> given) {
    directives = std::move(given);
    fake.start(make_directed(fake, {directives, *modules, followed}, make_default_policy(fake)), 3);
  }

  FakeRun fake;
  std::vector<Directive> directives;
  std::unique_ptr<decltype(Lane::modules)> modules = std::make_unique<decltype(Lane::modules)>();
  std::uint64_t followed = 0;
};

TEST_F(DirectedStrategy, StopsEachTaskBeforeItsOperationAndSkipsATaskThatIsNotThere) {
  follow({{.op = Op::lock, .task = kSecond, .count = 3},
          {.task = child_name(kFirst, 9)},
          {.op = Op::lock, .task = kFirst, .count = 2},
          {.op = Op::lock, .task = kSecond, .count = 4}});
  EXPECT_EQ(fake.step(6), "221222");
  EXPECT_EQ(followed, 3);
}

TEST_F(DirectedStrategy, MakesDeparturesBetweenStepsAtTheirPlaces) {
  fake.given.clock = Clock::late;
  follow({{.op = Op::lock, .task = kFirst, .count = 2},
          {.kind = Kind::late, .count = 5},
          {.kind = Kind::wake, .task = kSecond}});
  fake.park(2);
  EXPECT_EQ(fake.step(1), "1");
  EXPECT_TRUE(fake.moves.empty());
  EXPECT_EQ(fake.step(1), "2");
  EXPECT_THAT(fake.moves, ElementsAre(VirtualTime(Nanoseconds(5))));
}

TEST_F(DirectedStrategy, CountsWaitersAndSelectsTogetherAndALaterKindApart) {
  follow({{.kind = Kind::choose, .task = kFirst, .count = 2, .value = 1},
          {.kind = Kind::choose, .choice = ChoiceKind::custom, .task = kFirst, .count = 2, .value = 2}});
  std::vector<std::uint32_t> taken;
  for (const ChoiceKind kind :
       {ChoiceKind::waiter, ChoiceKind::custom, ChoiceKind::select, ChoiceKind::custom})
    taken.push_back(fake.choose(1, kind, 3));
  EXPECT_THAT(taken, ElementsAre(0, 0, 1, 2));
}

class ReplayStrategy : public EngineTest {
 protected:
  void replay(const std::vector<Event>& events) {
    for (const Event& event : events) trace.append(event);
    fake.start(make_replay(fake, {trace.events, kOps}), 2);
  }

  static constexpr std::array kOps{Op::lock, Op::unlock};
  FakeRun fake;
  recorder::Trace trace;
};

TEST_F(ReplayStrategy, RepeatsStepsAndChoicesAndDivergesAtAnotherOperation) {
  replay({{.task = TaskId{1}},
          {EventKind::choice, raw(ChoiceKind::waiter), TaskId{1}, 3, 2},
          {},
          {.detail = 1}});
  EXPECT_EQ(fake.step(1), "1");
  EXPECT_EQ(fake.choose(1, ChoiceKind::waiter, 3), 2);
  EXPECT_EQ(fake.step(1), "0");
  EXPECT_THROW(fake.step(1), FakeRun::Diverged);
}

TEST_F(ReplayStrategy, ARecordingFromBeforeAKindGetsItsOrdinaryOutcome) {
  replay({{}, {}});
  fake.step(1);
  EXPECT_EQ(fake.choose(0, ChoiceKind::custom, 2), 0);
  EXPECT_THROW(fake.choose(0, ChoiceKind::waiter, 2), FakeRun::Diverged);
}

}  // namespace
}  // namespace reweave::engine

#include <gmock/gmock.h>

#include "engine/core/broken_invariant.h"
#include "tests/unit/engine_fixture.h"

namespace reweave::engine {
namespace {

using testing::HasSubstr;

/// Starts with one task that is ready, and one that is parked until a timer fires.
class Invariants : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    sleeper.id = TaskId{1};
    sleeper.parked = true;
    sleeper.timeout.heap_index = 0;
    state.tasks.push(&runner);
    state.tasks.push(&sleeper);
    state.unfinished = 2;
    state.ready.insert(runner);
    state.may_wake_spuriously.insert(sleeper);
    timers.heap.push({VirtualTime(Nanoseconds(5)), &sleeper.timeout});
    ASSERT_EQ(broken(), "");
  }

  [[nodiscard]] std::string broken() const { return std::string(broken_invariant(state, timers)); }

  Task runner;
  Task sleeper;
  Bubble state;
  VirtualTimers timers;
};

TEST_F(Invariants, AFinishedTaskIsNotReady) {
  runner.finished = true;
  EXPECT_THAT(broken(), HasSubstr("ready tasks are alive"));
}

TEST_F(Invariants, AWokenTaskIsReadyAndCannotWakeSpuriously) {
  sleeper.woken = Woken::by_task;
  EXPECT_THAT(broken(), HasSubstr("a parked task is ready"));
  state.ready.insert(sleeper);
  EXPECT_THAT(broken(), HasSubstr("may wake spuriously"));
  state.may_wake_spuriously.erase(sleeper);
  EXPECT_EQ(broken(), "");
}

TEST_F(Invariants, NoTaskIsReadyAtAClosedGate) {
  Gate gate{.open = false};
  runner.gate = &gate;
  EXPECT_THAT(broken(), HasSubstr("gate is open"));
}

TEST_F(Invariants, UnfinishedTasksAreCounted) {
  ++state.unfinished;
  EXPECT_THAT(broken(), HasSubstr("count of unfinished"));
}

TEST_F(Invariants, TheClockPassesNoTimer) {
  timers.present += Nanoseconds(5);
  EXPECT_THAT(broken(), HasSubstr("has fired"));
}

}  // namespace
}  // namespace reweave::engine

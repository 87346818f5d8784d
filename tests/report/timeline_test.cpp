#include "report/analysis/timeline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "report/views/timeline_files.h"
#include "tests/report/script.h"

namespace reweave::test {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using State = report::Timeline::State;

TEST(Timeline, HasSpansArrowsAndMarks) {
  const recorder::Recording recording = ping_pong(10);
  const report::Names names(recording.run.trace);
  const report::Timeline timeline = report::timeline_of(names);
  using ::testing::_;
  EXPECT_THAT(timeline.lanes[0],
              ElementsAre(FieldsAre(0, 3, State::running, _), FieldsAre(3, 24, State::external, _)));
  EXPECT_THAT(std::vector(timeline.lanes[1].begin(), timeline.lanes[1].begin() + 4),
              ElementsAre(FieldsAre(1, 3, State::runnable, _), FieldsAre(3, 5, State::running, _),
                          FieldsAre(5, 7, State::durable, _), FieldsAre(7, 9, State::running, _)));
  EXPECT_THAT(timeline.arrows[0], FieldsAre(StepNumber{1}, StepNumber{4}, true));
  EXPECT_THAT(timeline.arrows[2], FieldsAre(StepNumber{7}, StepNumber{8}, false));
  EXPECT_THAT(timeline.marks,
              ElementsAre(FieldsAre(23, true, _, _), FieldsAre(23, false, _, "clock jumps to 1 s")));

  const report::Timeline cut = report::timeline_of(names, 3);
  EXPECT_EQ(cut.steps.size(), 3);
  EXPECT_THAT(cut.lanes[0], ElementsAre(FieldsAre(20, 24, State::external, _)));
  EXPECT_THAT(cut.arrows, ElementsAre(FieldsAre(StepNumber{21}, StepNumber{22}, false)));
}

TEST(Timeline, PerfettoSlicesNestAndFlowsEndInThem) {
  const json events = json::parse(report::timeline_perfetto(ping_pong(10)))["traceEvents"];
  const auto count = [&](const auto& test) { return std::ranges::count_if(events, test); };
  const auto is = [](const json& event, const char* category) { return event.value("cat", "") == category; };
  const auto lies_in = [&](const json& inner, const char* category) {
    return count([&](const json& outer) {
             return is(outer, category) && outer["tid"] == inner["tid"] && outer["ts"] <= inner["ts"] &&
                    inner.value("ts", 0.0) + inner.value("dur", 0.0) <=
                        outer.value("ts", 0.0) + outer.value("dur", 0.0);
           }) == 1;
  };
  EXPECT_EQ(count([&](const json& event) { return is(event, "step") && lies_in(event, "state"); }), 23);
  EXPECT_EQ(count([&](const json& event) { return is(event, "flow") && lies_in(event, "step"); }), 2 * 10);
  EXPECT_EQ(count([](const json& event) { return event["name"] == "thread_name"; }), 3);
}

TEST(Timeline, AWaiterIsRunnableFromItsLastWake) {
  Script script;
  const ObjectId lock = script.object(ObjectKind::mutex, "lock");
  const TaskId waiter = script.spawn(TaskId::root, "waiter", 5);
  for (int round = 0; round < 2; ++round) {
    script.step(TaskId::root, Op::lock, lock, 6).block(waiter, Op::lock, lock, 20);
    script.step(TaskId::root, Op::unlock, lock, 7).event({EventKind::wake, raw(Waker::task), waiter});
  }
  script.step(TaskId::root, Op::yield, {}, 8).pending(waiter, Op::lock, lock, 20, Blocking::runnable);
  const recorder::Recording recording = script.end(Ending::exit_status, 1);
  const report::Names names(recording.run.trace);
  const report::Timeline timeline = report::timeline_of(names);
  const std::vector<report::Timeline::Span>& lane = timeline.lanes[1];
  using ::testing::_;
  const std::uint64_t end = timeline.end;
  EXPECT_THAT(std::vector(lane.end() - 2, lane.end()),
              ElementsAre(FieldsAre(end - 4, end - 1, State::durable, _),
                          FieldsAre(end - 1, end + 1, State::runnable, _)));
}

}  // namespace
}  // namespace reweave::test

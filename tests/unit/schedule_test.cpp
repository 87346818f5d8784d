// Schedules as data: from a trace, through the shrinker's edits, and to and from a file.
#include <gmock/gmock.h>

#include <algorithm>

#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"
#include "replay/triage/edits.h"
#include "report/analysis/phrases.h"

namespace reweave::replay {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Directive::Kind;

constexpr TaskName kChild = child_name(TaskName::root, 1);
constexpr Directive kPreemption{.op = Op::lock, .count = 2};
constexpr Directive kRunChild{.task = kChild};
constexpr Directive kFault{.kind = Kind::choose, .choice = ChoiceKind::custom, .count = 1, .value = 4};

Event step_of(std::uint32_t task, std::uint8_t flags = 0) {
  return {EventKind::step, flags, TaskId{task}, 1};
}
Event choice_of(ChoiceKind kind, std::uint64_t taken) { return {EventKind::choice, raw(kind), {}, 5, taken}; }

/// Every step is a lock, and the root has one child.
recorder::Trace trace_of(const std::vector<Event>& events) {
  recorder::Trace trace;
  trace.sites.push_back({Op::lock});
  trace.append({.kind = EventKind::spawn, .task = TaskId{1}});
  for (const Event& event : events) trace.append(event);
  return trace;
}

/// A trace whose last event is a departure of this kind.
recorder::Trace departing(ChoiceKind kind) {
  if (kind == ChoiceKind::spurious_wakeup) return trace_of({step_of(0), step_of(1, step_flag::kSpurious)});
  if (kind == ChoiceKind::late_timer)
    return trace_of({step_of(0), {.kind = EventKind::clock, .flags = raw(ClockMove::late), .value = 7}});
  return trace_of({step_of(0), choice_of(kind, 1)});
}

std::vector<Schedule> edits_of(const Schedule& schedule) {
  std::vector<Schedule> edits;
  EditCursor cursor;
  while (std::optional<Schedule> edit = cursor.next(schedule)) edits.push_back(*edit);
  return edits;
}

Schedule parsed(const std::string& lines) {
  return parse_schedule("reweave-schedule 2\nverdict failure\n" + lines, "pin").directives;
}

std::string complaint_about(const std::string& lines) {
  try {
    parsed(lines);
  } catch (const recorder::Error& error) {
    return error.what();
  }
  return "";
}

TEST(Directives, APreemptedTaskRunsUntilItsNextOperation) {
  const recorder::Trace trace = trace_of({step_of(0),
                                          step_of(1, step_flag::kPreemption),
                                          {.kind = EventKind::finish, .task = TaskId{1}},
                                          step_of(0)});
  EXPECT_THAT(directives_of(trace), ElementsAre(kPreemption, kRunChild, Directive{}));
}

TEST(Directives, ALaterKindOfChoiceShiftsNoCountOfTheFirstKinds) {
  const recorder::Trace trace =
      trace_of({step_of(0), choice_of(ChoiceKind::waiter, 0), choice_of(ChoiceKind::input, 9),
                choice_of(ChoiceKind::custom, 4), choice_of(ChoiceKind::select, 1)});
  EXPECT_THAT(directives_of(trace),
              ElementsAre(Directive{}, kFault, Directive{.kind = Kind::choose, .count = 2, .value = 1}));
}

TEST(Choices, EveryKindOfDepartureIsWordedPinnedAndDroppedByAnEdit) {
  for (const ChoiceTraits& traits : kChoiceTraits) {
    if (traits.role != ChoiceRole::departure) continue;
    SCOPED_TRACE(traits.noun);
    recorder::Recording recording;
    const recorder::Trace& trace = recording.run.trace = departing(traits.kind);

    report::Moment last;
    report::MomentReader reader(trace);
    for (report::Moment moment; reader.next(moment);) last = moment;
    EXPECT_EQ(last.departure(), traits.kind);
    EXPECT_THAT(report::moment_text(report::Names(trace), last),
                testing::StartsWith(std::string(traits.phrase.substr(0, traits.phrase.find('{')))));

    const auto departures = [&](const Schedule& in) {
      return std::ranges::count(in, traits.kind, &Directive::departure);
    };
    const Schedule schedule = directives_of(trace);
    EXPECT_EQ(departures(schedule), 1);
    const std::string text = schedule_text(recording, {schedule});
    EXPECT_THAT(text, HasSubstr(std::string(traits.keyword) + " "));
    EXPECT_EQ(parse_schedule(text, "pin").directives, schedule);
    EXPECT_TRUE(std::ranges::any_of(edits_of(schedule), [&](const Schedule& edit) {
      return departures(edit) == 0 && edit.size() + 1 == schedule.size();
    }));
  }
}

TEST(Choices, AKindFromALaterReleaseIsNoChoiceHere) {
  EXPECT_EQ(choice_of(static_cast<ChoiceKind>(kChoiceKinds), 1).choice(), std::nullopt);
}

TEST(Edits, BeginByDroppingEverythingAndAlwaysChangeSomething) {
  const Schedule schedule{kPreemption, kRunChild, kFault, {}};
  const std::vector<Schedule> edits = edits_of(schedule);
  EXPECT_EQ(edits.at(0), Schedule{});
  EXPECT_THAT(edits, testing::Not(Contains(schedule)));
  EXPECT_TRUE(edits_of({}).empty());
}

TEST(Edits, UndoAPreemptionInThreeWays) {
  const std::vector<Schedule> edits = edits_of({kPreemption, kRunChild, {}});
  EXPECT_THAT(edits, Contains(Schedule{kRunChild, {.insists = true}}));
  EXPECT_THAT(edits, Contains(Schedule{{.op = Op::lock, .overruns = true, .count = 2}, kRunChild, {}}));
  EXPECT_THAT(edits, Contains(Schedule{kPreemption, {}, kRunChild}));
}

TEST(Edits, BringADepartureNearerToTheOrdinaryOutcome) {
  Directive milder = kFault;
  milder.value = 2;
  EXPECT_THAT(edits_of({kFault}), Contains(Schedule{milder}));
  const std::vector<Schedule> edits = edits_of({{.kind = Kind::late, .count = 8'000'000}});
  EXPECT_THAT(edits, Contains(Schedule{{.kind = Kind::late, .count = 4'000'000}}));
  EXPECT_THAT(edits, Contains(Schedule{{.kind = Kind::late}}));
}

TEST(ScheduleText, AChoiceMayNameItsKind) {
  EXPECT_THAT(parsed("choose main custom at 1 take 4\nchoose main.1 at 2 take 1"),
              ElementsAre(kFault, Directive{.kind = Kind::choose, .task = kChild, .count = 2, .value = 1}));
}

TEST(ScheduleText, OnlyAKindThatATaskChoosesCanBeNamed) {
  EXPECT_EQ(complaint_about("choose main late at 1 take 1"), "pin:3: expected 'at', but found 'late'");
  EXPECT_EQ(complaint_about("choose main other at 1 take 1"), "pin:3: expected 'at', but found 'other'");
  EXPECT_EQ(complaint_about("choose main"), "pin:3: expected 'at', but found the end of the line");
  EXPECT_EQ(complaint_about("choose main custom 1"), "pin:3: expected 'at', but found '1'");
}

}  // namespace
}  // namespace reweave::replay

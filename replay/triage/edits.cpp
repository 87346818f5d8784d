#include "replay/triage/edits.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>

namespace reweave::replay {
namespace {

using Kind = Directive::Kind;

/// Editing the stretches that have no departure takes a few runs for each directive, so only short schedules
/// get it.
constexpr std::size_t kMostToPolish = 64;

/// For with_one_preemption.
constexpr std::size_t kMostToIsolate = 256;
constexpr int kTurnsOfOthers = 3;

/// Whether it stops a task that could go on.
bool preempts(const Directive& directive) {
  return directive.kind == Kind::run && directive.count != 0 && !directive.overruns;
}

bool is_departure(const Directive& directive) {
  return preempts(directive) || directive.departure().has_value();
}

void drop(Schedule& schedule, Schedule::iterator begin, Schedule::iterator end, bool catch_up) {
  std::set<TaskName> behind;
  for (const Directive& dropped : std::span(begin, end)) {
    if (catch_up && dropped.kind == Kind::run) behind.insert(dropped.task);
  }
  for (auto later = schedule.erase(begin, end); later != schedule.end() && !behind.empty(); ++later) {
    if (later->kind == Kind::run && behind.erase(later->task) != 0) later->insists = true;
  }
}

void discount_waits(Schedule& schedule, Schedule::iterator begin, Schedule::iterator end) {
  std::map<std::pair<TaskName, std::uint64_t>, std::uint64_t> waits;
  for (const Directive& run : std::span(begin, end)) {
    if (run.overruns && run.op == Op::wake_up) ++waits[{run.task, run.value}];
  }
  for (Directive& later : std::span(end, schedule.end())) {
    const auto forgotten = waits.find({later.task, later.value});
    if (forgotten != waits.end() && later.kind == Kind::run && later.count > forgotten->second) {
      later.count -= forgotten->second;
    }
  }
}

void postpone(Schedule& schedule, Schedule::iterator begin, Schedule::iterator end) {
  std::set<TaskName> tasks;
  for (const Directive& directive : std::span(begin, end)) tasks.insert(directive.task);
  for (const Directive& earlier : std::span(schedule.begin(), begin)) tasks.erase(earlier.task);
  tasks.erase(TaskName::root);
  std::erase_if(schedule, [&tasks](const Directive& directive) { return tasks.contains(directive.task); });
}

void advance(Schedule& schedule, Schedule::iterator run) {
  const auto next = std::find_if(run + 1, schedule.end(), [run](const Directive& later) {
    return later.kind == Kind::run && later.task == run->task;
  });
  if (preempts(*run) && next != schedule.end()) std::rotate(run + 1, next, next + 1);
}

Schedule edited(Schedule schedule, Edit edit, std::size_t from, std::size_t size) {
  const auto begin = schedule.begin() + static_cast<std::ptrdiff_t>(from);
  const auto end = begin + static_cast<std::ptrdiff_t>(size);
  switch (edit) {
    case Edit::catch_up:
    case Edit::drop:
      drop(schedule, begin, end, edit == Edit::catch_up);
      break;
    case Edit::drop_waits:
      discount_waits(schedule, begin, end);
      drop(schedule, begin, end, true);
      break;
    case Edit::to_next_timer:
      if (begin->kind == Kind::late) begin->count = 0;
      break;
    case Edit::extend:
      for (Directive& run : std::span(begin, end)) run.overruns = run.overruns || preempts(run);
      break;
    case Edit::postpone:
      postpone(schedule, begin, end);
      break;
    case Edit::advance:
      advance(schedule, begin);
      break;
    case Edit::halve:
      if (begin->kind == Kind::late && begin->count > 1'000'000) begin->count /= 2;
      if (begin->kind == Kind::choose && begin->departure() && begin->value > 1) begin->value /= 2;
      break;
  }
  return schedule;
}

}  // namespace

std::vector<Schedule> with_one_preemption(const Schedule& schedule) {
  std::vector<Schedule> schedules;
  for (auto stop = schedule.begin(); stop != schedule.end() && schedules.size() < kMostToIsolate; ++stop) {
    if (!preempts(*stop)) continue;
    Schedule others;  // In the order in which they went on.
    std::set<TaskName> seen{stop->task};
    for (const Directive& later : std::span(stop, schedule.end())) {
      if (later.kind == Kind::run && seen.insert(later.task).second) others.push_back({.task = later.task});
    }
    Schedule& single = schedules.emplace_back(Schedule{*stop});
    single.front().insists = true;
    // One may have to wait for another, so each gets several turns.
    for (int turn = 0; turn < kTurnsOfOthers; ++turn)
      single.insert(single.end(), others.begin(), others.end());
  }
  return schedules.size() > 1 ? schedules : std::vector<Schedule>();
}

std::optional<Schedule> EditCursor::next(const Schedule& schedule) {
  for (;;) {
    if (!move_on(schedule.size())) {
      if (!has_gained_ && (is_polishing_ || schedule.size() > kMostToPolish)) return std::nullopt;
      *this = starting(schedule.size(), is_polishing_ || !has_gained_);
      if (schedule.empty()) return std::nullopt;
    }
    is_spent_ = true;
    const auto stretch = std::span(schedule).subspan(begin_, std::min(size_, schedule.size() - begin_));
    const bool is_single = edit_ >= Edit::advance;
    if (is_single && size_ != 1) continue;
    if (!is_polishing_ && edit_ != Edit::postpone && std::ranges::none_of(stretch, is_departure)) continue;
    if (Schedule result = edited(schedule, edit_, begin_, stretch.size()); result != schedule) return result;
  }
}

EditCursor EditCursor::after_success() const {
  EditCursor cursor = *this;
  cursor.is_spent_ = false;
  cursor.has_gained_ = true;
  return cursor;
}

EditCursor EditCursor::starting(std::size_t length, bool is_polishing) {
  EditCursor cursor;
  cursor.size_ = std::bit_ceil(length);
  cursor.has_gained_ = false;
  cursor.is_polishing_ = is_polishing;
  return cursor;
}

bool EditCursor::move_on(std::size_t length) {
  if (size_ == 0 || length == 0) return false;
  if (is_spent_) begin_ += size_;
  if (begin_ < length) return true;
  begin_ = 0;
  if (edit_ != Edit::halve) {
    edit_ = static_cast<Edit>(raw(edit_) + 1);
    return true;
  }
  edit_ = {};
  size_ = std::min(size_, std::bit_ceil(length)) / 2;
  return size_ != 0;
}

}  // namespace reweave::replay

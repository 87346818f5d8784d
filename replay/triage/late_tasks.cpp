#include "replay/triage/late_tasks.h"

#include <algorithm>
#include <chrono>
#include <set>

namespace reweave::replay {
namespace {

using TaskGroup = std::vector<TaskName>;

constexpr std::size_t kMostCulprits = 3;
/// The most tasks that are tried one by one.
constexpr std::size_t kMostSuspects = 16;
/// A task that is put on time may wake another, which is then late in its place.
constexpr int kMostWakeUpRounds = 4;
/// For programs whose runs are slow. Others are bounded by the counts above.
constexpr std::chrono::seconds kBlameTime{5};

bool is_in(const TaskGroup& group, TaskName task) { return std::ranges::find(group, task) != group.end(); }

Variant with_on_time(Variant variant, const TaskGroup& group) {
  const Schedule schedule = std::exchange(variant.schedule, {});
  for (const Directive& directive : schedule) {
    // They may wake each other, so each gets several turns.
    const std::size_t turns =
        directive.kind == Directive::Kind::late ? std::min<std::size_t>(group.size(), kMostWakeUpRounds) : 0;
    for (std::size_t turn = 0; turn < turns; ++turn) {
      for (const TaskName task : group) variant.schedule.push_back({.task = task});
    }
    variant.schedule.push_back(directive);
  }
  return variant;
}

/// For threads that run the same code.
Variant with_swapped(Variant variant, TaskName one, TaskName other) {
  for (Directive& directive : variant.schedule) {
    if (directive.task == one || directive.task == other)
      directive.task = directive.task == one ? other : one;
  }
  return variant;
}

class Blame {
 public:
  explicit Blame(Retrials& retrials) : retrials_(&retrials), original_(retrials.original()) {}

  LateCulprits find() && {
    // Each round puts the culprits so far on time. If the run still fails, there is another.
    while (!is_settled_) {
      const recorder::Run run = retrials_->run(with_on_time(original_, found_.tasks));
      const TaskGroup suspects = late_but(run, found_.tasks);
      if (!retrials_->is_alike(run) || suspects.empty()) break;
      add(least_group(suspects));
    }
    if (!found_.tasks.empty() && !is_settled_) add_stand_ins();
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_spent() const { return std::chrono::steady_clock::now() > deadline_; }

  static TaskGroup late_but(const recorder::Run& run, const TaskGroup& known) {
    const std::map<TaskName, Nanoseconds> late = late_tasks_of(run.trace);
    TaskGroup others = task_names(run.trace);
    std::erase_if(others, [&](TaskName task) { return !late.contains(task) || is_in(known, task); });
    return others;
  }

  void add(const TaskGroup& group) {
    if (group.size() == 1 && found_.tasks.size() < kMostCulprits)
      return found_.tasks.push_back(group.front());
    is_settled_ = true;
    if (!found_.tasks.empty()) {
      found_.has_others = true;
    } else if (group.size() <= kMostCulprits && !is_spent()) {
      found_ = {.tasks = group, .are_all_needed = true};
    }
  }

  /// Whether it fails with only tasks of `group` late.
  bool suffices(const Variant& variant, const TaskGroup& group, TaskGroup on_time) {
    std::erase_if(on_time, [&](TaskName task) { return is_in(group, task); });
    on_time.insert(on_time.end(), found_.tasks.begin(), found_.tasks.end());
    for (int round = 0; round < kMostWakeUpRounds && !is_spent(); ++round) {
      const recorder::Run run = retrials_->run(with_on_time(variant, on_time));
      if (!retrials_->is_alike(run)) return false;
      TaskGroup late = late_but(run, on_time);
      if (std::erase_if(late, [&](TaskName task) { return is_in(group, task); }) == 0) return false;
      if (late.empty()) return true;
      on_time.insert(on_time.end(), late.begin(), late.end());
    }
    return false;
  }

  /// A part of `suspects` whose lateness suffices, and from which none can be left out.
  TaskGroup least_group(const TaskGroup& suspects) {
    TaskGroup group = suspects;
    while (group.size() > 1) {
      const auto middle = group.begin() + static_cast<std::ptrdiff_t>(group.size() / 2);
      if (TaskGroup first(group.begin(), middle); suffices(original_, first, suspects)) {
        group = std::move(first);
      } else if (TaskGroup second(middle, group.end()); suffices(original_, second, suspects)) {
        group = std::move(second);
      } else {
        break;
      }
    }
    for (std::size_t index = group.size();
         index-- != 0 && group.size() > 2 && group.size() <= kMostSuspects;) {
      TaskGroup rest = group;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(index));
      if (suffices(original_, rest, suspects)) group = std::move(rest);
    }
    return group;
  }

  /// Whether it fails if `task` is late from its start, and the others run as they like.
  bool fails_if_held(TaskName task) {
    const Settings& settings = original_.settings;
    const recorder::Run run = retrials_->run({{{.kind = Directive::Kind::hold, .task = task}}, settings});
    return run.outcome.lateness <= settings.most_lateness() && late_but(run, {}) == TaskGroup{task} &&
           retrials_->is_alike(run);
  }

  /// Tasks that happen to be on time in this schedule could fail it just as well.
  void add_stand_ins() {
    TaskGroup others = task_names(retrials_->failure().trace);
    std::erase_if(others, [&](TaskName task) { return is_in(found_.tasks, task); });
    // The latest are the likeliest to be the culprit's peers.
    if (others.size() > kMostSuspects) others.erase(others.begin(), others.end() - kMostSuspects);
    for (const TaskName task : others) {
      if (is_settled_ || is_spent()) return;
      if (suffices(with_swapped(original_, found_.tasks.front(), task), {task}, {}) || fails_if_held(task))
        add({task});
    }
  }

  Retrials* retrials_;
  Variant original_;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kBlameTime;
  LateCulprits found_;
  bool is_settled_ = false;
};

}  // namespace

std::map<TaskName, Nanoseconds> late_tasks_of(const recorder::Trace& trace) {
  const std::vector<TaskName> names = task_names(trace);
  std::map<TaskName, Nanoseconds> late;
  std::set<TaskId> runnable{TaskId::root};
  VirtualTime before{};
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind == EventKind::clock) {
      const Nanoseconds move = event.time() - std::exchange(before, event.time());
      if (event.flags != raw(ClockMove::late)) continue;
      for (const TaskId task : runnable) late[names.at(raw(task))] += move;
    } else if (event.kind == EventKind::block || event.kind == EventKind::finish) {
      runnable.erase(event.task);
    } else if (event.kind == EventKind::spawn || event.kind == EventKind::wake ||
               event.kind == EventKind::step) {
      runnable.insert(event.task);
    }
  }
  return late;
}

LateCulprits find_late_culprits(Retrials& retrials) { return Blame(retrials).find(); }

}  // namespace reweave::replay

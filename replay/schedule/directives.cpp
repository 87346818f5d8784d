#include "replay/schedule/directives.h"

#include <array>
#include <optional>
#include <unordered_map>
#include <utility>

namespace reweave::replay {
namespace {

constexpr std::uint64_t kLongestStretch = kLongestDirectedRun / 2;

struct TaskCounts {
  TaskName name = TaskName::root;
  std::array<std::uint64_t, kChoiceKinds> choices{};  ///< See counted_as.
  std::array<std::uint32_t, kOpTraits.size()> performed{};
  std::unordered_map<SiteId, std::uint64_t> performed_at;
  /// The `run` that stopped while the task could have gone on. Its next operation says where.
  std::optional<std::size_t> preempted_run;
};

class Translation {
 public:
  Translation(const recorder::Trace& trace, std::uint64_t steps, bool anchored)
      : trace_(&trace), names_(task_names(trace)), steps_left_(steps), anchored_(anchored) {}

  Schedule finish() && {
    Event event;
    for (EventReader reader = trace_->read(); reader.next(event);) {
      if (event.kind == EventKind::step && steps_left_ == 0) {
        end_stretch();
        past_the_end_ = true;
      }
      if (event.kind == EventKind::pending) end_stretch();
      // A task that blocks after a preemption may never make a step again, if its process ends.
      if (event.kind == EventKind::step || event.kind == EventKind::block || event.kind == EventKind::pending)
        end_preempted_run(event);
      if (!past_the_end_) take(event);
    }
    return std::move(schedule_);
  }

 private:
  TaskCounts& counts_of(TaskId task) {
    const auto [found, is_new] = counts_.try_emplace(task);
    if (is_new && raw(task) < names_.size()) found->second.name = names_[raw(task)];
    return found->second;
  }

  void take(const Event& event) {
    if (event.kind == EventKind::step) {
      take_step(event);
    } else if (event.kind == EventKind::choice) {
      if (const std::optional<Choice> choice = event.choice()) take_choice(counts_of(event.task), *choice);
    } else if (event.kind == EventKind::clock) {
      if (event.flags == raw(ClockMove::late)) {
        end_stretch();
        schedule_.push_back({.kind = Directive::Kind::late, .count = event.value - now_});
      }
      now_ = event.value;
    } else if (event.kind == EventKind::block || event.kind == EventKind::finish) {
      if (running_ == event.task) {
        if (anchored_ && event.kind == EventKind::block) {
          end_before(schedule_[stretch_], event);
          schedule_[stretch_].overruns = true;
        }
        running_.reset();
      }
      if (event.kind == EventKind::finish) counts_.erase(event.task);
    }
  }

  void take_choice(TaskCounts& chooser, Choice choice) {
    if (traits_of(choice.kind).role == ChoiceRole::observation) return;
    const ChoiceKind counter = counted_as(choice.kind);
    const std::uint64_t count = ++chooser.choices[raw(counter)];
    if (choice.alternative == 0) return;
    schedule_.push_back({.kind = Directive::Kind::choose,
                         .choice = counter,
                         .task = chooser.name,
                         .count = count,
                         .value = choice.alternative});
  }

  void take_step(const Event& step) {
    --steps_left_;
    const bool spurious = step.has(step_flag::kSpurious);
    if (running_ != step.task || spurious || length_ == kLongestStretch) {
      end_stretch();
      end_preempted_run(step);
      if (spurious) schedule_.push_back({.kind = Directive::Kind::wake, .task = counts_of(step.task).name});
      stretch_ = schedule_.size();
      schedule_.push_back({.task = counts_of(step.task).name});
      running_ = step.task;
      length_ = 0;
    }
    ++length_;
    ++counts_of(step.task).performed[raw(trace_->site(step.site()).op)];
    if (anchored_) ++counts_of(step.task).performed_at[step.site()];
  }

  void end_stretch() {
    if (running_) counts_of(*running_).preempted_run = stretch_;
    running_.reset();
  }

  void end_preempted_run(const Event& next) {
    TaskCounts& owner = counts_of(next.task);
    if (owner.preempted_run) end_before(schedule_[*owner.preempted_run], next);
    owner.preempted_run.reset();
  }

  /// Makes `run` end at the operation that its task is to perform next.
  void end_before(Directive& run, const Event& next) {
    TaskCounts& owner = counts_of(next.task);
    const recorder::Site& site = trace_->site(next.site());
    run.op = site.op;
    run.value = anchored_ ? site.code : 0;
    run.count = (run.value != 0 ? owner.performed_at[next.site()] : owner.performed[raw(run.op)]) + 1;
  }

  const recorder::Trace* trace_;
  std::vector<TaskName> names_;
  std::uint64_t steps_left_;
  bool anchored_;
  bool past_the_end_ = false;
  std::unordered_map<TaskId, TaskCounts> counts_;
  Schedule schedule_;
  std::optional<TaskId> running_;
  std::size_t stretch_ = 0;
  std::uint64_t length_ = 0;
  std::uint64_t now_ = 0;
};

}  // namespace

Schedule directives_of(const recorder::Trace& trace, std::uint64_t steps) {
  return Translation(trace, steps, false).finish();
}

Schedule anchored_directives_of(const recorder::Trace& trace, std::uint64_t steps) {
  return Translation(trace, steps, true).finish();
}

std::vector<TaskName> task_names(const recorder::Trace& trace) {
  std::vector<TaskName> names{TaskName::root};
  std::vector<ChildCounts> children(1);
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind != EventKind::spawn || raw(event.task) != names.size() || event.value >= names.size())
      continue;
    names.push_back(child_name(names[event.value], children[event.value].add(event.has(kStartsProcess))));
    children.emplace_back();
  }
  return names;
}

}  // namespace reweave::replay

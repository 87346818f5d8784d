// The tasks and objects of a run, and what every view calls them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "recorder/model/trace.h"
#include "report/analysis/frames.h"
#include "report/analysis/moment.h"

namespace reweave::report {

class Names {
 public:
  struct Task {
    /// "main", or the task's own name, function or variable followed by its number, as in "Work#2". In a
    /// child
    /// process that is "process#3/Work#4", and its first task is "process#3", or "process#3:sh" after exec.
    std::string name;
    TaskName stable_name = TaskName::root;
    TaskId parent = TaskId::none;
    std::uint32_t ordinal = 0;      ///< Among its parent's threads or processes. See ChildCounts.
    TaskId process = TaskId::root;  ///< The first task of its process.
    Moment spawned;                 ///< The parent's `spawn` operation, which says where it was started.
    bool finished = false;
  };

  /// `trace` must outlive this.
  explicit Names(const recorder::Trace& trace);

  [[nodiscard]] const recorder::Trace& trace() const { return *trace_; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  [[nodiscard]] bool has(TaskId task) const { return raw(task) < tasks_.size(); }
  [[nodiscard]] std::string name(TaskId task) const;

  /// "main.2.1" is the first child of the second child of the root, under every schedule. A process
  /// counts apart from threads, as in "main.p1".
  [[nodiscard]] std::string path(TaskId task) const;

  /// The task with this name, number or path. Throws recorder::Error if there is none.
  [[nodiscard]] TaskId find(std::string_view wanted) const;

  /// Such as "mutex orders". An object that has no name is numbered within its kind: "mutex #2".
  [[nodiscard]] std::string name(ObjectId object) const;
  /// The same without the kind, where an operation already implies it.
  [[nodiscard]] std::string brief_name(ObjectId object) const;

  /// Where `moment` happened. A task that has not started yet, or finishes, is where it was spawned.
  [[nodiscard]] const Backtrace& backtrace(const Moment& moment) const;
  /// Whether this is a line that runs an executor, such as `io.run()`.
  [[nodiscard]] bool runs_jobs(const Frame& place) const { return executors_.contains(place.where); }
  /// Whether the step is an executor's own. Its line then says nothing about the failure.
  [[nodiscard]] bool is_between_jobs(const Moment& moment) const {
    return has_jobs() && runs_jobs(backtrace(moment).place());
  }
  [[nodiscard]] bool has_jobs() const { return !executors_.empty(); }
  [[nodiscard]] Backtraces& backtraces() const { return backtraces_; }

 private:
  struct Role {
    std::string function;
    bool is_called_by_lambda = false;
    bool is_doubtful = false;  ///< That lambda calls other functions too, so this one says little.
    SiteId start{};            ///< Of its first step, which is in its routine if it has one.
  };

  static void refine(Role& role, const Backtrace& backtrace);
  void add_task(const Event& spawn, std::uint32_t ordinal);
  void name_tasks(const std::vector<Role>& roles);
  void name_processes();
  void name_objects();

  const recorder::Trace* trace_;
  mutable Backtraces backtraces_;
  std::vector<Task> tasks_{1};
  std::vector<std::string> objects_;     ///< Brief names. Empty for an object that only has a number.
  std::vector<std::uint32_t> ordinals_;  ///< Of each object within its kind.
  std::set<std::string> executors_;
  std::map<ObjectId, std::string> noted_;  ///< Whole names that the engine gave.
};

/// The lock, condition variable or atomic that a line of source plainly uses, such as "mu_" in
/// "std::lock_guard lock(mu_);". Empty if the line leaves any doubt.
std::string object_in_source(std::string_view source, ObjectKind kind);

}  // namespace reweave::report

// What a report says of child processes: how they failed, and which locks a fork left held in them.
#pragma once

#include <string>
#include <vector>

#include "recorder/model/recording.h"
#include "report/analysis/names.h"

namespace reweave::report {

struct ChildFailure {
  TaskId task;  ///< The one that failed. If another process killed it, its first.
  std::string text;
  const recorder::Note* note;
  bool was_killed;
};

/// First any in the process whose order of steps decided the run, and then the latest.
std::vector<ChildFailure> child_failures_in(const Names& names);

/// The task that a failure is most about. If the first process failed after a child had, that is the child's.
TaskId failed_task(const recorder::Run& run, const Names& names);

/// For a task of a child process that waits for a lock which no task holds. Such as ", which sampler#1 had
/// taken at log.cpp:18 when main forked at log.cpp:25". Empty unless a fork explains the wait.
std::string inherited_lock_text(const Names& names, const Moment& pending);

}  // namespace reweave::report

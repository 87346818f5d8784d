// Starting and finishing runs and tasks.
#pragma once

#include <pthread.h>

#include <cstddef>

#include "engine/core/picker.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// Replaces the Run and the Process with new ones.
void make_run_state();

/// In a process that a worker has just forked. Only the first call does anything.
void leave_bubble_in_child();

/// Makes new state, and empties the trace. Follow it with one of the next two functions.
void begin_run();

/// Makes the calling thread the root task of a whole program, and returns in the bubble.
void enter_as_root(Picker& picker);

/// Runs `body` as the root task on a fiber of its own. Returns once every task has finished.
void run_as_root(Picker& picker, void (*body)(Task&), void* argument);

/// Call before a fork. create_task calls it itself.
void prepare_to_spawn();

/// Makes a task that will call `entry`. It cannot run before the caller's next switch point, so the caller
/// first fills in `argument` and the like, and then performs Op::spawn. `code` is where the task begins.
/// A `stack_bytes` of 0 is the size that a thread gets by default.
Task& create_task(Task* parent, void (*entry)(Task&), Code code, std::size_t stack_bytes = 0);

/// Runs the calling task's thread-local destructors and ends it. Only a whole program's root has to call
/// this: it returns when all other tasks have finished too.
void finish_task(Task& task);

/// Waits for `child` to finish, and returns false if the deadline came first. Then detach it.
bool join_task(Task& task, Task& child, Code code, VirtualTime deadline = kNever);

/// Once it has finished as well, its memory and its pthread_t are used for another task.
void detach_task(Task& child);

pthread_t thread_of(const Task& task);

/// Null for a thread that is not a task.
Task* task_of(pthread_t thread);

/// The fiber that is calling, which must have had a task.
Fiber& running_fiber();

/// Its task. Unlike current_task(), it is there while uncontrolled. A frame that may return in a forked child
/// must ask again, since the child's task is another.
Task& fiber_task();

/// In a forked child that has its Process: makes its only task, on the fiber of the one that forked.
Task& add_forked_task(Task& parent, Code code);

/// In a program that `task` has executed: makes it the task of the main thread.
void resume_after_exec(Task& task);

/// Ends the tasks of a process where they stand, but for `spared`, which may be null.
void end_tasks_of(const ProcessEntry& process, const Task* spared);

}  // namespace reweave::engine

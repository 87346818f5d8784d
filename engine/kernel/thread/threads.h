// What the kernel knows of a thread by its ID. Tasks share one real thread, so they have IDs of their own.
#pragma once

#include <cstddef>
#include <string_view>

#include "engine/core/interrupt.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// The process's ID for its main task, and for the others a number above any real ID, the same in every
/// replay.
int thread_id_of(const Task& task);

/// Null if no unfinished task has it.
Task* task_with_thread_id(int id);

/// That of this process. Null once it has finished.
Task* main_task();

/// What the kernel knows the process by that has this ID, or a thread with it. Any other ID stays as it is.
pid_t real_id_for(pid_t id);

/// Reports use the name. It is cut to 15 bytes.
void name_task(Task& task, std::string_view name);

/// `out` has room for 16 bytes.
void get_task_name(Task& task, char* out);

/// These take the arguments of the system calls. The mask is only remembered.
long get_affinity(Task& task, std::size_t bytes, void* mask);
long set_affinity(InheritedState& thread, std::size_t bytes, const void* mask);

/// The lowest CPU that the task may run on.
int cpu_of(Task& task);

/// For a call that begins with the ID of a thread or a process, and answers alike for all threads of one.
long pass_on_for_process(const Call& call);

/// prctl.
long control_process(const Call& call);

}  // namespace reweave::engine

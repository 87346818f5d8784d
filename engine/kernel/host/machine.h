// What the program is told of the machine: its randomness, and how many CPUs it has.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/core/task.h"

namespace reweave::engine {

/// Each task has a stream of its own, which depends on its name, on Settings::data_seed and on the seed in
/// force: the set-up's until the first spawn, and then the run's.
void fill_randomly(Task& task, void* bytes, std::size_t size);

/// Call when the constructors of the libraries have run.
void note_constructors_done();

/// Whether this process is to become a factory, and is still running the constructors of its libraries.
bool is_about_to_serve();

/// What those constructors have learned, and every run must therefore agree with.
VariationSet seen_by_constructors();

/// A fixed stream, for those constructors.
void fill_before_serving(void* bytes, std::size_t size);

/// The date at which this program's runs start, unless the supervisor follows an older run.
std::chrono::seconds starting_date();

/// The clock for those constructors, which would otherwise keep a time far from the bubble's. It stands at
/// the start of a run until they sleep or poll it, and then follows real time.
timespec time_before_serving();
void note_sleep_outside();

/// The recorded count. 0 in a process that is not to be told of it.
std::uint32_t cpu_count();

/// Call when a task opens a file under /proc or /sys. Some list the real CPUs, and a program may check them
/// against the count, as LLVM's OpenMP runtime does.
void note_system_file(std::string_view path);

/// sched_getaffinity, for a thread that may run on all of them.
long fill_cpu_mask(std::size_t bytes, void* mask);

}  // namespace reweave::engine

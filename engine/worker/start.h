// How a process comes to serve a supervisor.
//
//     supervisor ── factory ──┬── lane ── worker
//                             └── lane ── worker
//
// The factory is the program, stopped before `main` (or a fork of it, made by reweave::explore). It forks a
// lane for each job. A lane takes orders, forks workers, watches them and says how they ended.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

/// If the environment asks for it, becomes a factory, and returns only in workers, as their root task. Only
/// the first call does anything.
void serve_program_if_asked();

/// What the workers of reweave::explore run.
struct Body {
  void (*setup)(void* argument) = nullptr;  ///< Once in each worker, outside the bubble. May be null.
  void (*run)(Task& root) = nullptr;        ///< Finds `argument` in the task.
  void* argument = nullptr;
};

/// Makes this process, which must have one thread, a factory whose workers run `body` again and again.
[[noreturn]] void serve_body(int control_socket, const Body& body);

/// Runs `body` once in this process, under the first plan of the lane at `lane_path`, and exits.
[[noreturn]] void run_body_directly(const char* lane_path, const Body& body);

/// False in the factory, in a lane, and in a process that a task forked.
bool is_worker();

bool serves_whole_program();

}  // namespace reweave::engine

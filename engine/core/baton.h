// Lets one process of a run go on at a time.
//
// Each process has its own fibers, and runs the scheduler itself on the run's shared memory. Only the one
// that holds the baton runs. The others sleep on a futex, each on the stack of the task that it ran last. The
// baton moves for two reasons: the scheduler has picked a task of another process, or the engine needs
// something that only another process can reach, such as its descriptors, its signal actions or a task's
// stack.
#pragma once

#include <cstring>
#include <type_traits>

#include "engine/core/process_table.h"

namespace reweave::engine {

/// Makes the table with the calling process in it, which takes the baton. The run's memory must be shared.
void make_process_table();

/// Gives the baton to the process of `next`, which the scheduler has picked. Returns the next task of this
/// process that is picked.
Task& await_local_task(Task& next);

/// Call around the real fork that makes `child`, which is born with the baton. With a negative result from
/// the fork the parent has it back at once, and otherwise once the child has called return_baton_at_birth.
void lend_baton_for_birth(ProcessEntry& child);
void await_birth(ProcessEntry& child, long result);

/// Returns once the child's only task is picked.
void return_baton_at_birth(ProcessEntry& parent);

/// For a process that has no tasks any more, and must not touch the run's state afterwards.
void give_up_baton();

/// In a program that has just been executed: the process that holds the baton is this one.
ProcessEntry& baton_holder();

/// False in a process that only waits, as when a signal's handler runs there.
bool holds_baton();

inline constexpr std::size_t kRemoteCallBytes = 256;

/// For run_in. Calls `function` in `process` on a copy of the bytes, and copies them back.
void call_remotely(ProcessEntry& process, void (*function)(void*), void* bytes, std::size_t size);

/// Calls `action` in `process`, outside any task, and returns its result. Null stands for the only process.
/// `action` is copied there, so it must capture by value, and may only point to the run's memory or into
/// `process`. If it ends `process`, that exits once it has returned.
template <class Action>
auto run_in(ProcessEntry* process, Action action) {
  if (process == this_process().entry) [[likely]]
    return action();
  using Result = decltype(action());
  struct Packet {
    Action action;
    std::conditional_t<std::is_void_v<Result>, char, Result> result{};
  } packet{action};
  static_assert(sizeof packet <= kRemoteCallBytes && std::is_trivially_destructible_v<Packet>);
  const auto call = [](void* bytes) {
    Packet& copy = *static_cast<Packet*>(bytes);
    if constexpr (std::is_void_v<Result>) {
      copy.action();
    } else {
      copy.result = copy.action();
    }
  };
  call_remotely(*process, call, &packet, sizeof packet);
  if constexpr (!std::is_void_v<Result>) return packet.result;
}

template <class Action>
auto run_in_first_process(Action action) {
  return run_in(has_process_table() ? &first_process() : nullptr, action);
}

/// Calls `action` in each process that has tasks.
template <class Action>
void run_in_each_process(Action action) {
  if (!has_process_table()) return action();
  for (ProcessEntry* entry : process_table().entries) {
    if (entry->state == ProcessState::running) run_in(entry, action);
  }
}

}  // namespace reweave::engine

// Ending a run that cannot go on. Its tasks are never unwound, since they may sit in noexcept frames: the
// worker exits, and another takes its place.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/base/message.h"
#include "engine/protocol/outcome.h"

namespace reweave::engine {

struct NoteDetails;
struct Task;

/// Records what each unfinished task was about to do, and exits the worker. Add the notes first.
[[noreturn]] void end_run(Ending ending, std::int32_t code = 0);

/// end_run, after a `cause` note with the caller's stack. `address` is of the data concerned.
[[noreturn]] void end_run_here(Ending ending, const Message& cause, const volatile void* address = nullptr);
/// The same with a cause in the program's own words.
[[noreturn]] void end_run_here(Ending ending, std::string_view cause, const volatile void* address = nullptr);

/// A check failed, or a primitive was misused.
[[noreturn]] void fail(const auto& cause, const volatile void* address = nullptr) {
  end_run_here(Ending::failed, cause, address);
}

/// A stated limit was passed, or the environment is broken.
[[noreturn]] void refuse(const Message& cause);
[[noreturn]] void refuse(std::string_view cause);

/// The program is exiting of its own accord. The calling task leaves the bubble, and no other runs again.
/// In a child process, only that ends, and this does not return.
void end_program(int status);

/// Says why this process is about to end. That is the run's cause only for the first: a child's end is for
/// its parent to judge.
void note_cause_of_end(const Message& cause, const NoteDetails& details);

/// This process dies of a signal.
[[noreturn]] void end_by_signal(int signal);

/// For the scheduler: a parked task was resumed only to unwind itself.
[[noreturn]] void show_stack(Task& task);

}  // namespace reweave::engine

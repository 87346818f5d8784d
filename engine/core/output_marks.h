// Which task wrote each part of standard output, and after which step. Writing there is never a step, so this
// is how a report finds the moment at which a framework's assertion failed. See NoteKind::output.
#pragma once

#include <cstddef>
#include <string_view>

namespace reweave::engine {

struct Task;

/// For a detailed run, once `task` has its stack: notes what it has left in the buffer of `stdout`.
void mark_buffered_output(const Task& task);

/// `task` has written `size` bytes to the captured standard output.
void mark_written_output(const Task& task, std::size_t size);

/// What the present run has written to standard output. Empty, without a system call, if it has printed
/// nothing.
std::string_view output_of_run();

}  // namespace reweave::engine

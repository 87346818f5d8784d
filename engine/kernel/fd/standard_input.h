// The run's standard input. Every run reads the same bytes, and the lane notes how far it has read.
//
// A pipe is made anew for each run, and is filled just before each use, with no more than that use can take.
#pragma once

#include <cstddef>

#include "engine/kernel/host/call.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {

struct InputPipe {
  std::uint64_t file = 0;  ///< As in Description. Of the pipe too.
  int writer = -1;
  std::uint64_t written = 0;
  bool is_finished = false;  ///< All has been written, and the writer is closed.
};

/// For a worker: puts a new pipe under descriptor 0, or `file` at its start.
void reset_standard_input(int file);

/// Call before reading up to `size` bytes from `fd`, which is the run's standard input, or polling it for
/// one.
void use_standard_input(int fd, StandardInput::Demand demand, std::size_t size = 1);

/// Call before starting a child process.
void offer_input_to_child();

/// Call after every system call that succeeded. Notes how much of standard input it took.
void note_input_taken(const Call& call, long result);

/// In a child process.
void close_input_writer();

/// At the end of a run.
void note_last_input_position();

/// Before exec, and in the new program.
const InputPipe& hand_over_input_pipe();
void take_over_input_pipe(const InputPipe& old);

}  // namespace reweave::engine

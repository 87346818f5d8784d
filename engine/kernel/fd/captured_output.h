// The program's standard output and error. They are always files in memory, so that writing is never a step
// and the C library buffers them in the same way in every run.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// For a lane, once descriptors 1 and 2 are the supervisor's files.
void note_captured_output();

/// For a run under a debugger: captures the output as a lane would, and passes it on to the debugger's.
void capture_and_mirror_output();
/// Passes on what has been written since the last call, if the output is mirrored.
void mirror_output();

/// Call after any system call whose result is positive.
void note_output_written(const Call& call, long result);

bool is_captured_output(const Description& description);

/// At the end of a run.
void stop_mirroring();

/// Before exec, and in the new program.
const CapturedOutput& hand_over_captured_output();
void take_over_captured_output(const CapturedOutput& old);

}  // namespace reweave::engine

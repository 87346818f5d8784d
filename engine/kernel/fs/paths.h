// Calls that name a file by its path. The kernel carries them out.
//
// Making, renaming or removing a name is a step, even where the other steps on files are turned off, so that
// a check and the change that relies on it can be parted. file_steps.h has those others.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Call before a call that may make, rename or remove a name.
void step_on_paths(const Call& call);

/// `path` is the index of that argument. If `has_folder`, the one before it is where the path starts.
long change_path(const Call& call, std::size_t path, bool has_folder);

/// Call with the result of any other call that changes a file by its path, such as chmod. Returns `result`.
long note_change(const Call& call, std::size_t path, bool has_folder, long result);

/// Call with the result of looking at a path, which it returns. A task that keeps doing so is spinning.
long look_at_path(const Call& call, std::size_t path, long result);

/// The same for a read that found the end of a regular file.
void look_at_end_of_file(const Call& call);

}  // namespace reweave::engine

// The worker's descriptors at the snapshot, and undoing what a run does to them.
//
// A run's own descriptors are closed. One of the snapshot's that it closes is kept open under another number.
// Those that the program inherited share their state with every worker anyway, so only two kinds need more:
// the captured output, and files that the set-up opened to read.
#pragma once

#include <cstdint>

namespace reweave::engine::snapshot {

/// A hash of the numbers that are open.
std::uint64_t hash_open_descriptors();

// For the set-up.
void note_opened_in_set_up(long fd);
void note_closed_in_set_up(int fd);
bool was_opened_in_set_up(int fd);

/// Returns false if what is open cannot be put back. Clears `can_fork` if a fork could not use it.
bool note_open_files(bool& can_fork);

bool is_snapshot_descriptor(int fd);

/// Call before `fd` is closed or replaced. Returns false if that could not be undone.
bool prepare_to_close(int fd);

/// Leaves open exactly what was open at the snapshot.
void undo_descriptor_calls();

/// Puts back the state of standard input, if that is a file, and of the set-up's files.
bool rewind_files();

/// Leaves the captured output with only what the set-up wrote. `is_intact` says that this is still there.
void rewind_output(bool is_intact);

}  // namespace reweave::engine::snapshot

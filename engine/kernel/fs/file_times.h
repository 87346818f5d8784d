// Dates the files that a run makes or writes by the bubble's clock, and all others no later than its start.
//
// The kernel would date them by the real one, on which a virtual hour takes no time. A test that writes a
// file, sleeps, and writes it again would then see no change. Only what stat reports is altered.
//
// A date is exact as a rule, and a write after a look at a date gets a later one, as in recent kernels. A run
// may instead have the dates of older ones, which are those of the timer's last tick.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

void start_dating_files();

/// For a call that has made or removed the name that is its argument `path`. That dates the folder too.
void note_entry_changed(const Call& call, std::size_t path, bool has_folder);

void note_file_written(int fd);

/// For a descriptor that open has just returned.
void note_if_file_is_new(int fd, int flags);

/// Whether the run has opened it so as to create or empty it. `file` is as in Description::file.
bool has_asked_to_create(std::uint64_t file);

/// pwrite, ftruncate and the other calls that change the file that their first argument stands for.
long change_file(const Call& call);

/// utimensat, and its forerunners.
long set_file_times(const Call& call);

/// The stat family.
long get_file_status(const Call& call);

}  // namespace reweave::engine

// The switch points at calls on files, and at calls that make a descriptor or change its flags.
//
// The kernel carries these calls out, and so also numbers the descriptors. They never block, so a step before
// each is all that they need. What a step touches tells the searches which orders differ:
//
//   the names           making, renaming or removing any name changes them, and every lookup reads them
//   a file              its contents and size
//   an open file        the offset and flags that the duplicates of a descriptor share
//   the descriptors     which numbers of a process are taken
//
// There is no step before a run has a second task, and none for captured output. Nor is there one for the
// files that glibc, the loader or a sanitizer read for themselves: they do that once in a process, under
// locks that the engine needs too.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Whether calls on files are steps at this point of the run.
bool steps_on_files();

/// Whether the call makes a descriptor without a path or a connection: a pipe, a socket, a duplicate.
bool makes_descriptor(const Call& call);

/// Call before every system call. Returns whether the trace shows all that the call shares through files and
/// descriptors.
bool step_before_file_call(const Call& call);

/// Call with the result of every system call.
void note_file_result(const Call& call, long result);

/// Call when open has made a file that was not there.
void note_file_made(Task& task, int fd, const char* path);

/// Call in the step that closes or replaces a descriptor. `description` is null if it is not known.
void note_descriptor_closed(Task& task, Description* description);

/// Call in the step that has made, renamed or removed the name.
void note_name_changed(Task& task, const char* path);

/// Call in a step that looks up a path for another purpose, such as that of a Unix socket.
void use_file_names(Task& task, Access access);

/// A choice that holds for all files of the run. If calls on files are no steps yet, it makes the step `op`,
/// so that a report can show the call.
std::uint32_t choose_for_file_system(const Call& call, Op op, ChoiceKind kind, std::uint32_t alternatives);

/// What stands for all names in the file system.
Object& file_names();

}  // namespace reweave::engine

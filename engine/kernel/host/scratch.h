// $TMPDIR and $TEST_TMPDIR. Each lane has a folder of its own, which is empty at the start of each run.
#pragma once

#include <string_view>

namespace reweave::engine {

/// For a new lane. Makes its folder in the present $TMPDIR, or else in /tmp.
void make_scratch_folder();
/// For a run under a debugger. Takes Lane::folder, which another lane has made and will remove.
void borrow_scratch_folder();

/// For a program that a process of the run has executed, after copy_invocation. It only has to know the
/// folder.
void take_over_scratch_folder();
/// Such as "TMPDIR=/tmp/reweave-abcdef", or null if there is no folder. The text changes if the folder does.
char* scratch_variable(std::string_view name);

/// For a lane, before it forks a worker.
void empty_scratch_folder();
/// Empties the folder, and returns false if something in it cannot be removed.
bool renew_scratch_folder();

bool is_scratch_folder_untouched();

/// For a lane, after a run. If there is anything in the folder, leaves it as it is and takes a new one.
void set_scratch_folder_aside();
/// Removes the folders that were set aside, but for Lane::kept_folders.
void remove_folders_set_aside();
/// The same, and the present folder too.
void remove_scratch_folders();

bool is_in_scratch_folder(std::string_view file);

/// Call before anything that may make a file. It is how a worker that makes many runs knows to look.
void note_files_touched();

/// At the start of a run.
void renew_scratch_folder_if_touched();

}  // namespace reweave::engine

// Keeping a new archive to its owner: recordings hold a program's input, output and lines of its source.
#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace reweave::recorder {

/// Makes `folder` for its owner alone, and its parents as usual. One that exists is left as it is.
void make_private_folder(const std::filesystem::path& folder);

/// Writes a .gitignore that names the archive's files and no others, unless the user has one there.
void ignore_in_git(const std::filesystem::path& folder);

/// Whoever may use the data file needs the lock file too, so a missing one takes its mode.
mode_t lock_file_mode(const std::filesystem::path& folder);

}  // namespace reweave::recorder

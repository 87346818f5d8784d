// Recordings as one file, for carrying them between machines. Every function throws Error, and takes "-" for
// standard input or output.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "recorder/model/recording.h"

namespace reweave::recorder {

/// Whether `path` is a regular file that is named or begins like a recording file. Never throws.
bool is_recording_file(const std::filesystem::path& path);

/// As check_overwrite, for the files that `recording` names: its program and libraries, and those in its
/// command.
void check_overwrite_of_named_files(const std::filesystem::path& output, const Recording& recording);

/// As write_file, but a terminal is refused.
void write_recording_file(const std::filesystem::path& path, const Recording& recording);

/// The file must hold exactly one recording. It comes back with its ID, and marked as imported.
Recording read_recording_file(const std::filesystem::path& path);

/// The same for any number of recordings, of which one at a time is in memory. A file of no recordings
/// never replaces one that holds something.
void write_recordings(const std::filesystem::path& path, std::uint32_t count,
                      const std::function<Recording(std::uint32_t)>& recording_at);
void read_recordings(const std::filesystem::path& path, const std::function<void(Recording)>& take);

}  // namespace reweave::recorder

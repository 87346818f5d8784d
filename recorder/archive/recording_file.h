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

/// The file appears whole or not at all. A pipe or device is written directly, and a terminal is refused.
void write_recording_file(const std::filesystem::path& path, const Recording& recording);

/// The file must hold exactly one recording. It comes back with its ID, and marked as imported.
Recording read_recording_file(const std::filesystem::path& path);

/// The same for any number of recordings, of which one at a time is in memory.
void write_recordings(const std::filesystem::path& path, std::uint32_t count,
                      const std::function<Recording(std::uint32_t)>& recording_at);
void read_recordings(const std::filesystem::path& path, const std::function<void(Recording)>& take);

}  // namespace reweave::recorder

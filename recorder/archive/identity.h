// A recording's ID is a hash of what was run and what it did, so two archives agree on it without talking.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "recorder/model/recording.h"

namespace reweave::recorder {

enum class RecordingId : std::uint64_t {};

/// Stored IDs depend on this exact function: see docs/archive-format.md.
RecordingId identify(const Recording& recording);

/// Sixteen hexadecimal digits.
std::string to_string(RecordingId id);

/// The IDs that begin with some digits.
struct IdRange {
  RecordingId first;
  RecordingId last;
};

/// Throws Error unless `digits` are one to sixteen hexadecimal digits, of either case.
IdRange ids_beginning(std::string_view digits);

}  // namespace reweave::recorder

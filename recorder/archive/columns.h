// The bulk of a trace, its tables and events, as packed columns. Every function throws Damaged.
#pragma once

#include <cstdint>
#include <string>

#include "recorder/archive/frame.h"
#include "recorder/model/recording.h"

namespace reweave::recorder {

/// Appends a frame of tables, and a frame for each chunk of events.
void append_columns(std::string& out, const Run& run);

/// Reads the rest of `frames`. Afterwards every number in the run's events and notes refers to something.
/// `event_bytes` is the size that the events must come to.
void read_columns(FrameReader& frames, std::uint64_t event_bytes, Run& run);

/// What `read_columns` will find as `event_bytes`: a killed worker may have left part of an event over.
std::uint64_t whole_event_bytes(const Trace& trace);

}  // namespace reweave::recorder

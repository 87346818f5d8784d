// Puts messages into words.
#pragma once

#include <span>
#include <string>

#include "recorder/model/trace.h"

namespace reweave::report {

/// It may hold any bytes that the program chose.
std::string sentence_of(const recorder::Message& message);

/// One message of several. `joint` is a topic with two arguments, and `parts` is not empty.
recorder::Message joined(Topic joint, std::span<const recorder::Message> parts);

/// The first few files and addresses that a run shares with others.
recorder::Message shared_names_in(const recorder::Trace& trace);

}  // namespace reweave::report

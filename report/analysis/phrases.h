// Phrases for the events of one trace, with the names that its tasks and objects have there.
#pragma once

#include <string>

#include "report/analysis/moment.h"
#include "report/analysis/names.h"

namespace reweave::report {

/// Such as "SIGTERM".
std::string signal_name(std::uint64_t signal);

/// An operation with its object, such as "lock orders".
std::string operation_text(const Names& names, const Moment& moment);

/// What a task that is at this operation is doing, such as "waits for mutex orders".
std::string waiting_text(const Names& names, const Moment& moment);

/// Any moment, without its task: "lock orders", "woken by main", "clock jumps to 30 s".
std::string moment_text(const Names& names, const Moment& moment);

}  // namespace reweave::report

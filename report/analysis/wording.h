// The words in which every view describes events.
#pragma once

#include <string>
#include <string_view>

#include "report/analysis/cast.h"
#include "report/analysis/moment.h"

namespace reweave::report {

/// Such as "the file /a/b or port 80".
std::string shared_names_text(const recorder::Trace& trace);

inline constexpr std::string_view kRandomAddressesText =
    "Address randomisation could not be turned off, so a later replay may diverge if the program's steps depend on "
    "addresses. Docker forbids that by default: start the container with --security-opt seccomp=unconfined, or with a "
    "profile that allows personality(ADDR_NO_RANDOMIZE).";

/// Such as "1.5 s" or "100 ms".
std::string duration_text(Nanoseconds duration);

/// Such as "1 run" or "1,000 runs".
std::string counted(std::uint64_t count, std::string_view noun);

std::string capitals(std::string_view word);

/// An operation with its object, such as "lock orders".
std::string operation_text(const Cast& cast, const Moment& moment);

/// The same as part of a sentence, such as "takes mutex orders".
std::string action_text(Op op, std::string_view object);

/// What a task that is at this operation is doing, such as "waits for mutex orders".
std::string waiting_text(const Cast& cast, const Moment& moment);

/// Any moment, without its task: "lock orders", "woken by main", "clock jumps to 30 s".
std::string moment_text(const Cast& cast, const Moment& moment);

std::string_view name_of(Blocking blocking);
std::string_view name_of(EventKind kind);

}  // namespace reweave::report

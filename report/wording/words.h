// The words in which every view describes events.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/protocol/event.h"
#include "engine/protocol/operation.h"

namespace reweave::report {

/// Such as "1.5 s" or "100 ms".
std::string duration_text(Nanoseconds duration);

/// Such as "1 run" or "1,000 runs".
std::string counted(std::uint64_t count, std::string_view noun);

std::string capitals(std::string_view word);

/// An operation as part of a sentence, such as "takes mutex orders".
std::string action_text(Op op, std::string_view object);

std::vector<std::string_view> names_of(VariationSet variations);

std::string_view name_of(Blocking blocking);
std::string_view name_of(EventKind kind);

}  // namespace reweave::report

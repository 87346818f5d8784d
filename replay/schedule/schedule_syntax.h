// What the writer and the reader of schedule files share.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave::replay::syntax {

inline constexpr std::string_view kMagic = "reweave-schedule";

struct TimeUnit {
  std::string_view suffix;
  Nanoseconds length;
};

inline constexpr auto kTimeUnits = std::to_array<TimeUnit>({{"s", std::chrono::seconds(1)},
                                                            {"ms", std::chrono::milliseconds(1)},
                                                            {"us", std::chrono::microseconds(1)},
                                                            {"ns", Nanoseconds(1)}});

}  // namespace reweave::replay::syntax

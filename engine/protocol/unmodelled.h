// What a run can meet and go on, although no run tries the other ways in which it could turn out. A pass
// lists these. To add one, append an enumerator and its row, and call engine::note_unmodelled.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

enum class Unmodelled : std::uint8_t { outside, real_usage, system_files, system_calls };

struct UnmodelledTraits {
  Unmodelled kind{};
  std::string_view name;   ///< For JSON.
  std::string_view words;  ///< As in "Met and not modelled: files under /proc or /sys."
};

inline constexpr auto kUnmodelledTraits = std::to_array<UnmodelledTraits>({
    {Unmodelled::outside, "outside", "the timing of what lies outside the program"},
    {Unmodelled::real_usage, "real-usage", "the real usage of the CPU or of memory"},
    {Unmodelled::system_files, "system-files", "files under /proc or /sys"},
    {Unmodelled::system_calls, "system-calls", "system calls that reweave does not know"},
});

/// Its bit in Tally::unmodelled.
constexpr std::uint32_t bit_of(Unmodelled kind) { return 1U << raw(kind); }

}  // namespace reweave

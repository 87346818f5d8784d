// The kinds of freedom that a campaign varies besides the order of tasks. A user turns any of them off with
// `--without`, and a pass lists those that the program met.
//
// To add one, append an enumerator and its row. Then name it in the row of a ChoiceKind, or ask
// engine::varies wherever a run would use the freedom.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

/// Recordings store these numbers, so enumerators are only ever appended.
enum class Variation : std::uint8_t {
  lateness,
  time_of_day,
  randomness,
  addresses,
  cpus,
  spurious_wakeups,
  custom,
  files,
  streams,
  udp,
  exit,
  libc,
  weak_memory,
  atomics,
};

struct VariationTraits {
  Variation variation{};
  std::string_view name;   ///< For `--without`, schedule files and JSON.
  std::string_view words;  ///< As in "Varied: random bytes, addresses."
  /// The library varies it without being asked.
  bool is_on_in_library = false;
};

inline constexpr auto kVariationTraits = std::to_array<VariationTraits>({
    {Variation::lateness, "lateness", "lateness"},
    {Variation::time_of_day, "time-of-day", "the time of day"},
    {Variation::randomness, "randomness", "random bytes", true},
    {Variation::addresses, "addresses", "addresses"},
    {Variation::cpus, "cpus", "the number of CPUs"},
    {Variation::spurious_wakeups, "spurious-wakeups", "spurious wakeups", true},
    {Variation::custom, "choose", "the results of reweave::choose", true},
    {Variation::files, "files", "calls on files and descriptors"},
    {Variation::streams, "streams", "the delivery of streams"},
    {Variation::udp, "udp", "the delivery of UDP"},
    {Variation::exit, "exit", "threads that run during exit"},
    {Variation::libc, "libc", "switches at libc's hidden state"},
    {Variation::weak_memory, "weak-memory", "stale atomic loads", true},
    {Variation::atomics, "atomics", "switches at locked instructions", true},
});

constexpr const VariationTraits& traits_of(Variation variation) { return kVariationTraits[raw(variation)]; }

struct VariationSet {
  std::uint32_t bits = 0;

  static constexpr VariationSet of(std::initializer_list<Variation> variations) {
    VariationSet set;
    for (const Variation variation : variations) set.add(variation);
    return set;
  }

  [[nodiscard]] constexpr bool empty() const { return bits == 0; }
  [[nodiscard]] constexpr bool has(Variation variation) const { return (bits >> raw(variation) & 1U) != 0; }
  constexpr void add(Variation variation) { bits |= 1U << raw(variation); }

  constexpr VariationSet operator|(VariationSet other) const { return {bits | other.bits}; }
  constexpr VariationSet operator&(VariationSet other) const { return {bits & other.bits}; }
  constexpr VariationSet operator-(VariationSet other) const { return {bits & ~other.bits}; }
  bool operator==(const VariationSet&) const = default;
};

inline constexpr VariationSet kOffInLibrary = [] {
  VariationSet set;
  for (const VariationTraits& row : kVariationTraits) {
    if (!row.is_on_in_library) set.add(row.variation);
  }
  return set;
}();

inline constexpr auto kVariationNames = [] {
  std::array<std::string_view, kVariationTraits.size()> names;
  for (const VariationTraits& row : kVariationTraits) names.at(raw(row.variation)) = row.name;
  return names;
}();

static_assert(
    [] {
      for (std::size_t index = 0; index < kVariationTraits.size(); ++index) {
        if (raw(kVariationTraits[index].variation) != index) return false;
      }
      return kVariationTraits.size() <= 32;
    }(),
    "the rows follow the order of Variation, and fit a VariationSet");

}  // namespace reweave

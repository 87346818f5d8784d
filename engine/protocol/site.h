// What the engine and the supervisor exchange about sites: the instructions that the engine has patched so
// that they can be steps. engine/sites/sites.h explains them.
#pragma once

#include <cstdint>

#include "engine/protocol/plan.h"
#include "engine/protocol/race_fact.h"

namespace reweave {

/// Settings::locked_limit in most runs. A small test stays below it, and a loop that does nothing but copy a
/// shared_ptr loses some 50 us to it at each site.
inline constexpr std::uint32_t kUsualLockedLimit = 64;

/// Names an instruction within one build of a module, wherever that is loaded and whatever it is called.
/// After a rebuild it names none.
enum class SiteName : std::uint64_t {};

constexpr SiteName site_name(std::uint64_t code_hash, std::uint64_t offset) {
  return SiteName{((code_hash << kFactOffsetBits) | offset) % (1ULL << kFactKindShift)};
}

/// A word of Lane::learned.
constexpr std::uint64_t site_fact(RaceFact kind, SiteName site) {
  return (std::uint64_t{raw(kind)} << kFactKindShift) | raw(site);
}

constexpr SiteName site_of_fact(std::uint64_t word) { return SiteName{word % (1ULL << kFactKindShift)}; }

/// A site that made many steps, or one of several that did so together.
struct BusySite {
  SiteName name;
  bool is_shared;  ///< A locked instruction of another task touched memory that it touched.

  auto operator<=>(const BusySite&) const = default;
};

/// A module's code that has been searched for locked instructions, so that no later run has to.
struct ScannedCode {
  std::uint64_t file_hash;
  std::uint64_t code_hash;
  Slice offsets;  ///< Of Lane::locked_offsets.
};

}  // namespace reweave

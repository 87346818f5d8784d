// The words of Lane::new_facts and Lane::learned. Each says something about one address in a module, in a
// form that does not depend on where the module was loaded. Recordings store them.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

enum class RaceFact : std::uint8_t {
  racy,            ///< The plain access at this code address has raced, so it is a switch point.
  suppressed,      ///< A race is ignored if this code address is in one of its two stacks.
  reported,        ///< A race between two places has been reported. The rest of the word is a hash of both.
  variable_begin,  ///< Races are ignored on the variable that begins here...
  variable_end,    ///< ...and ends just before this.

  // See engine/memory/hookless_order.h.
  ordering,   ///< This site, a plain load or store without hooks, has passed order from one task to another.
  deciding,   ///< This is a deciding run from this epoch on. No recording has it.
  undecided,  ///< A deciding run could not follow the module of this name. The offset is an Undecided.

  // These two name a site. See site.h.
  polled = 8,    ///< A waiting loop goes round this instruction.
  private_site,  ///< This locked instruction is no step, since only one task was seen to touch its memory.
  waited,        ///< How long a loop at this code address has waited. See engine/spin.

  presumed = 14,     ///< As `ordering`, but nothing has shown that the access is an atomic one.
  follows_pointers,  ///< Runs keep the bounds of heap blocks, which a pointer from a failed exchange needs.
};

inline constexpr unsigned kFactKindShift = 60;
inline constexpr unsigned kFactOffsetBits = 36;

/// `module_path` is empty for the executable. `offset` is an address less the module's bias.
constexpr std::uint64_t race_fact(RaceFact kind, std::string_view module_path, std::uint64_t offset) {
  std::uint64_t name = 0;
  for (const char letter : module_path.substr(module_path.rfind('/') + 1)) {
    name = fold(name, static_cast<unsigned char>(letter));
  }
  const std::uint64_t place = (name << kFactOffsetBits) | (offset % (1ULL << kFactOffsetBits));
  return (std::uint64_t{raw(kind)} << kFactKindShift) | (place % (1ULL << kFactKindShift));
}

/// For a kind that is about no address.
constexpr std::uint64_t plain_fact(RaceFact kind, std::uint64_t number) {
  return race_fact(kind, "", number);
}

/// Makes a deciding run take every plain access for an atomic one.
inline constexpr std::uint64_t kPresumeAll = plain_fact(RaceFact::presumed, 0);

enum class Undecided : std::uint8_t {
  gave_up,
  unproven,  ///< Order would pass through a plain store and a plain load, if those are atomic.
};

/// Takes two words of kind `racy`, in either order.
constexpr std::uint64_t reported_word(std::uint64_t first, std::uint64_t second) {
  const std::uint64_t pair = fold(1, first) + fold(1, second);
  return (std::uint64_t{raw(RaceFact::reported)} << kFactKindShift) | (pair % (1ULL << kFactKindShift));
}

constexpr RaceFact kind_of_fact(std::uint64_t word) { return static_cast<RaceFact>(word >> kFactKindShift); }

}  // namespace reweave

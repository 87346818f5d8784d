// The words of Lane::lessons and Lane::learned. Each says something about one address in a module, in a form
// that does not depend on where the module was loaded. Recordings store them.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

enum class Lesson : std::uint8_t {
  racy,            ///< The plain access at this code address has raced, so it is a switch point.
  suppressed,      ///< A race is ignored if this code address is in one of its two stacks.
  reported,        ///< A race between two places has been reported. The rest of the word is a hash of both.
  variable_begin,  ///< Races are ignored on the variable that begins here...
  variable_end,    ///< ...and ends just before this.
};

inline constexpr unsigned kLessonKindShift = 60;
inline constexpr unsigned kLessonOffsetBits = 36;

/// `module_path` is empty for the executable. `offset` is an address less the module's bias.
constexpr std::uint64_t lesson_word(Lesson kind, std::string_view module_path, std::uint64_t offset) {
  std::uint64_t name = 0;
  for (const char letter : module_path.substr(module_path.rfind('/') + 1)) {
    name = fold(name, static_cast<unsigned char>(letter));
  }
  const std::uint64_t place = (name << kLessonOffsetBits) | (offset % (1ULL << kLessonOffsetBits));
  return (std::uint64_t{raw(kind)} << kLessonKindShift) | (place % (1ULL << kLessonKindShift));
}

/// Takes two words of kind `racy`, in either order.
constexpr std::uint64_t reported_word(std::uint64_t first, std::uint64_t second) {
  const std::uint64_t pair = fold(1, first) + fold(1, second);
  return (std::uint64_t{raw(Lesson::reported)} << kLessonKindShift) | (pair % (1ULL << kLessonKindShift));
}

constexpr Lesson kind_of_lesson(std::uint64_t word) { return static_cast<Lesson>(word >> kLessonKindShift); }

}  // namespace reweave

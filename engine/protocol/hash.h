// Keys that are made of several numbers.
#pragma once

#include <cstdint>

#include "engine/protocol/ids.h"

namespace reweave {

/// fold(a, b) depends only on a ^ b, so its first argument has to be a hash already. Here each word may be
/// anything: a count, an address, an inode's number.
template <typename... Words>
constexpr std::uint64_t hash_words(Words... words) {
  std::uint64_t hash = fold(0, sizeof...(words));
  ((hash = fold(hash, static_cast<std::uint64_t>(words))), ...);
  return hash;
}

}  // namespace reweave

// What tells one file from another, whatever its names.
#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdint>

#include "engine/protocol/hash.h"

namespace reweave::engine {

inline std::uint64_t file_key(const struct stat& status) { return hash_words(status.st_dev, status.st_ino); }

inline std::uint64_t file_key(const struct statx& status) {
  return hash_words(makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
}

}  // namespace reweave::engine

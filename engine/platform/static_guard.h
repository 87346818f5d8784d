// The guard that the C++ ABI gives a static variable whose initialiser runs on first use.
#pragma once

#include <cxxabi.h>

#include <cstdint>

namespace reweave::engine {

/// Whether the variable is ready. Compiled code makes the same test, and calls the runtime only if it fails.
inline bool is_released(const __cxxabiv1::__guard* guard) {
  return *reinterpret_cast<const char*>(guard) != 0;
}

/// The guard's second half, which libstdc++ leaves at zero.
inline std::uint32_t& spare_word(__cxxabiv1::__guard* guard) {
  return reinterpret_cast<std::uint32_t*>(guard)[1];
}

}  // namespace reweave::engine

// The guard that the C++ ABI gives a static variable whose initialiser runs on first use. The engine works
// the guards itself, since a program may have no shared C++ runtime to pass the calls on to.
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

/// Waits while another thread runs the initialiser. Returns whether the caller must run it.
bool acquire_guard(__cxxabiv1::__guard* guard);

/// For when the initialiser has returned.
void release_guard(__cxxabiv1::__guard* guard);

/// Lets the next thread try.
void abort_guard(__cxxabiv1::__guard* guard);

}  // namespace reweave::engine

// Whose instruction made a system call.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <string_view>

#include "engine/platform/machine_code.h"

namespace reweave::engine {

enum class SystemCallSource : std::uint8_t {
  interposer,  ///< There was no such instruction: the program called a function that the engine defines.
  libc,
  loader,
  other,  ///< Code that makes its own system calls, as the sanitizers do.
};

/// `code` is the address at which the program goes on after the call.
inline SystemCallSource source_of_system_call(const void* code) {
  if (code == nullptr || !follows_system_call(reinterpret_cast<std::uintptr_t>(code)))
    return SystemCallSource::interposer;
  dl_find_object module{};
  if (_dl_find_object(const_cast<void*>(code), &module) != 0) return SystemCallSource::other;
  const std::string_view path = module.dlfo_link_map->l_name;
  if (path.find("/libc.so") != std::string_view::npos) return SystemCallSource::libc;
  return path.find("/ld-linux") != std::string_view::npos ? SystemCallSource::loader
                                                          : SystemCallSource::other;
}

}  // namespace reweave::engine

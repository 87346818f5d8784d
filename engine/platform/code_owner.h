// Whose code a frame on a task's stack belongs to.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <string_view>

namespace reweave::engine {

enum class CodeOwner : std::uint8_t {
  engine,
  runtime,  ///< A library that works for the engine and the program alike, and calls neither back at length.
  program,
};

/// Takes no lock, so a signal's handler may call it.
inline CodeOwner owner_of_code(std::uintptr_t code) {
  dl_find_object module{};
  dl_find_object engine{};
  if (_dl_find_object(reinterpret_cast<void*>(code), &module) != 0) return CodeOwner::program;
  _dl_find_object(reinterpret_cast<void*>(owner_of_code), &engine);
  if (module.dlfo_link_map == engine.dlfo_link_map) return CodeOwner::engine;
  const std::string_view path = module.dlfo_link_map->l_name;
  for (const std::string_view name :
       {"/libc.so", "/ld-linux", "/libgcc_s.", "/libunwind.", "/libatomic.", "/libreweave-"}) {
    if (path.find(name) != std::string_view::npos) return CodeOwner::runtime;
  }
  return CodeOwner::program;
}

}  // namespace reweave::engine

// Where things lie in this process's address space.
#pragma once

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/base/address_range.h"

namespace reweave::engine {

struct Fiber;

/// The code and variables of libreweave.so.
AddressRange engine_library();

/// The calling thread's block of thread-locals that holds `variable`: all those of one library.
AddressRange thread_locals_around(const void* variable);

AddressRange stack_of(const Fiber& fiber);

struct Mapping {
  AddressRange range;
  int protection = 0;  ///< As for mprotect.
  bool is_shared = false;
  bool is_first_stack = false;

  [[nodiscard]] bool is_writable() const { return (protection & PROT_WRITE) != 0; }
};

/// The process's mappings. It takes a mebibyte, of which only what is used is touched.
class MappingList {
 public:
  /// Reads the list afresh. Returns false if that fails, or if it does not fit.
  bool read();
  std::optional<Mapping> next();

 private:
  std::string_view unread_;
  std::array<char, 1 << 20> text_;
};

}  // namespace reweave::engine

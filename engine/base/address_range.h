#pragma once

#include <cstdint>

namespace reweave::engine {

/// From `begin` up to, but not including, `end`.
struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool has(std::uintptr_t address) const { return address - begin < end - begin; }
  [[nodiscard]] bool has(const void* pointer) const { return has(reinterpret_cast<std::uintptr_t>(pointer)); }
};

}  // namespace reweave::engine

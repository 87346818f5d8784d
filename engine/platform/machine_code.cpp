#include "engine/platform/machine_code.h"

#include <dlfcn.h>

#include <cstring>

namespace reweave::engine {
namespace {

template <class T>
T read_at(std::uintptr_t address) {
  T value{};
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

bool is_in_module(std::uintptr_t address) {
  dl_find_object module{};
  return _dl_find_object(reinterpret_cast<void*>(address), &module) == 0;
}

/// What the 32-bit displacement that ends at `end` refers to.
std::uintptr_t displaced(std::uintptr_t end) {
  return end + read_at<std::int32_t>(end - sizeof(std::int32_t));
}

}  // namespace

bool follows_system_call(std::uintptr_t address) {
  constexpr std::uint16_t kSystemCall = 0x050f;
  // The page before may not be mapped.
  return address % 4096 >= sizeof kSystemCall &&
         read_at<std::uint16_t>(address - sizeof kSystemCall) == kSystemCall;
}

std::uintptr_t callee_before(std::uintptr_t return_address) {
  constexpr std::uint8_t kCall = 0xe8;
  constexpr std::uint16_t kCallThroughTable = 0x15ff;
  constexpr std::uint16_t kJumpThroughTable = 0x25ff;
  constexpr std::uintptr_t kInstructionBytes = 6;
  constexpr std::uintptr_t kStubBytes = 16;
  const auto entry = [](std::uintptr_t slot) {
    return is_in_module(slot) ? read_at<std::uintptr_t>(slot) : 0;
  };

  if (!is_in_module(return_address - kInstructionBytes)) return 0;
  const std::uintptr_t target = displaced(return_address);
  if (read_at<std::uint16_t>(return_address - kInstructionBytes) == kCallThroughTable) return entry(target);
  if (read_at<std::uint8_t>(return_address - 5) != kCall || !is_in_module(target)) return 0;
  // Linkers put different things before the jump in a stub of the procedure linkage table.
  for (std::uintptr_t at = target; at + kInstructionBytes <= target + kStubBytes; ++at) {
    if (read_at<std::uint16_t>(at) == kJumpThroughTable) return entry(displaced(at + kInstructionBytes));
  }
  return 0;
}

}  // namespace reweave::engine

// The floating-point environment, which Linux keeps for each thread: rounding, traps and exception flags.
#pragma once

#include <array>
#include <cstdint>

namespace reweave::engine {

/// The default value is what a program, and each of its signal handlers, starts with.
struct FloatEnvironment {
  std::uint32_t sse = 0x1f80;
  std::uint16_t x87_control = 0x37f;
  std::uint16_t x87_flags = 0;
};

[[gnu::always_inline]] inline std::uint16_t x87_exception_flags() {
  constexpr std::uint16_t kFlags = 0xff;
  std::uint16_t status = 0;
  asm volatile("fnstsw %0" : "=a"(status));
  return status & kFlags;
}

/// There is no instruction that sets them alone.
inline void set_x87_exception_flags(std::uint16_t flags) {
  asm volatile("fnclex");
  if (flags == 0) return;
  std::array<std::uint32_t, 7> environment{};
  asm volatile("fnstenv %0" : "=m"(environment));
  environment[1] |= flags;
  asm volatile("fldenv %0" : : "m"(environment));
}

inline FloatEnvironment float_environment() {
  FloatEnvironment present{.x87_flags = x87_exception_flags()};
  asm volatile("stmxcsr %0\n fnstcw %1" : "=m"(present.sse), "=m"(present.x87_control));
  return present;
}

inline void set_float_environment(const FloatEnvironment& wanted) {
  // An old flag would trap as soon as the new control word unmasked it.
  if (x87_exception_flags() != 0) set_x87_exception_flags(0);
  asm volatile("ldmxcsr %0\n fldcw %1" : : "m"(wanted.sse), "m"(wanted.x87_control));
  if (wanted.x87_flags != 0) set_x87_exception_flags(wanted.x87_flags);
}

}  // namespace reweave::engine

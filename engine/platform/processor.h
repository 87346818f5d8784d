// What only assembly can ask of the processor, or of the compiler.
#pragma once

#include <array>
#include <cstdint>

namespace reweave::engine {

/// The registers that a call preserves, as DWARF numbers them: rbx, rbp and r12 to r15.
inline constexpr std::array kCalleeSavedRegisters{3, 6, 12, 13, 14, 15};

/// A function may keep this much below its stack pointer.
inline constexpr std::uintptr_t kRedZoneBytes = 128;

[[gnu::always_inline]] inline std::uintptr_t stack_pointer() {
  std::uintptr_t address = 0;
  asm("movq %%rsp, %0" : "=r"(address));
  return address;
}

/// The compiler must take what `pointer` leads to as used, up to this point.
[[gnu::always_inline]] inline void keep_alive(const void* pointer) { asm volatile("" : : "r"(pointer)); }

/// Makes no instruction, but the compiler cannot drop the function or replace the loop that it is in.
[[gnu::always_inline]] inline void opaque_no_op() { asm volatile(""); }

/// An aligned vector load is atomic on every processor with AVX, and unlike a swap it can read constants.
inline __uint128_t atomic_load_128(const __uint128_t* address) {
  __uint128_t value = 0;
  asm volatile("movdqa %1, %0" : "=x"(value) : "m"(*address) : "memory");
  return value;
}

/// Returns what was there.
[[gnu::target("cx16")]] inline __uint128_t compare_and_swap_128(__uint128_t* address, __uint128_t expected,
                                                                __uint128_t desired) {
  return __sync_val_compare_and_swap(address, expected, desired);
}

}  // namespace reweave::engine

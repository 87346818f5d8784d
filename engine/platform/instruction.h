// One x86-64 instruction, as far as the engine needs to know it. Zydis does the decoding. Nothing here
// allocates or takes a lock, so a signal's handler may call it.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace reweave::engine {

inline constexpr std::size_t kLongestInstruction = 15;

/// The general registers, by the numbers that instructions have for them.
using GeneralRegisters = std::array<std::uint64_t, 16>;

inline std::uintptr_t stack_pointer_of(const GeneralRegisters& registers) { return registers[4]; }

/// Differs after a compare-and-swap if, and only if, that has failed and loaded what it found.
inline std::uint64_t accumulator_of(const GeneralRegisters& registers) {
  constexpr std::uint64_t kOddFactor = 0x9e3779b97f4a7c15;
  return registers[0] + (registers[2] * kOddFactor);
}

/// Compilers make every atomic read-modify-write, seq_cst store and seq_cst fence one of these.
enum class Locking : std::uint8_t {
  none,
  add,      ///< Adds or subtracts, as a reference count does.
  compare,  ///< A compare-and-swap.
  update,   ///< An exchange, which is also how a seq_cst store is made, or a change of bits.
  fence,
};

/// Where the processor goes after an instruction. A call counts as going on to the next.
enum class Flow : std::uint8_t { next, branch, jump, indirect_jump, stop };

struct MemoryOperand {
  static constexpr std::uint8_t kNoRegister = 0xff;

  std::int64_t displacement = 0;
  std::uint8_t base = kNoRegister;
  std::uint8_t index = kNoRegister;
  std::uint8_t scale = 0;
  /// If the operand is relative to the instruction's end: where its four bytes of displacement are. Else 0.
  std::uint8_t relative_at = 0;
  bool is_thread_local = false;
  bool is_narrow = false;  ///< The address has 32 bits.
};

struct Instruction {
  std::array<std::uint8_t, kLongestInstruction> bytes{};
  std::uint8_t length = 0;
  Locking locking = Locking::none;

  // Of the memory operand that the instruction names, if it has one.
  MemoryOperand operand;
  std::uint16_t size = 0;
  bool reads = false;
  bool writes = false;

  bool writes_elsewhere = false;  ///< To memory that it does not name, as a push, a call or `movs` does.
  bool is_movable = false;        ///< A trap fits in its place, and a copy of it would do the same.
};

/// The instruction that `bytes` begin with, if they are one.
std::optional<Instruction> decode_instruction(std::span<const std::uint8_t> bytes);

/// The same for code in memory, of which it reads no more than the processor would.
std::optional<Instruction> decode_instruction(std::uintptr_t address);

/// What the memory operand of the instruction at `address` refers to.
std::uintptr_t operand_address(const Instruction& instruction, std::uintptr_t address,
                               const GeneralRegisters& registers);
std::uintptr_t operand_address(const Instruction& instruction, std::uintptr_t address,
                               const ucontext_t& context);

/// What it takes to follow code from one instruction to the next, which is quicker to find out.
struct Outline {
  std::uint8_t length = 0;  ///< 0 if the bytes are no instruction.
  Flow flow = Flow::stop;
  bool is_locked = false;
  std::uintptr_t target = 0;     ///< Of a direct branch, jump or call.
  std::uintptr_t mentioned = 0;  ///< An address that an operand gives outright, or a number that may be one.
};

/// `bytes` are those of the code at `address`.
Outline outline_instruction(std::span<const std::uint8_t> bytes, std::uintptr_t address);

}  // namespace reweave::engine

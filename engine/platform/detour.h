// Makes one instruction of the program call the engine, before and after it runs.
//
// The instruction is replaced in memory by a jump to its **stub**, which calls the engine, runs a copy of the
// instruction, calls the engine again, and jumps back. The calls are made on the task's own stack with every
// register saved, so they may switch tasks, and an unwinder sees them as calls from the instruction's place.
//
// A jump has five bytes. Most reference counts are changed by instructions of three or four, so there the
// bytes that follow serve as the jump's last, and a **relay** to the stub is placed where that jump lands.
// This is instruction punning (Chamith, Svensson, Dalessandro and Newton, 2017).
//
// Any other instruction that is too short is replaced by `hlt`, whose SIGSEGV handler only points the task at
// the stub. A jump costs about 0.4 us and a trap 3 us more.
//
// gdb loses track of a task unless a signal's handler returns to where the signal came from, and its
// breakpoints would spoil a punned jump. So under a debugger every instruction traps, and it runs **in
// place** rather than as a copy: it is put back, and a trap on the next instruction makes the second call.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/base/containers.h"
#include "engine/platform/instruction.h"

namespace reweave::engine {

struct Stub;

/// Called with the `owner` of the detour. `has_run` tells the second call from the first.
using DetourHandler = void (*)(void* owner, const GeneralRegisters& registers, bool has_run);

/// False if the processor cannot save all of its registers at once.
bool can_make_detours();

/// Memory for stubs, which must lie within 2 GiB of their instructions and of what those refer to.
class StubPool {
 public:
  /// Null if the system refuses.
  Stub* take_near(std::uintptr_t address);

  /// Makes a jump to `stub` somewhere in the `reach` bytes from `first` on. Returns its address, or 0.
  std::uintptr_t make_relay(std::uintptr_t first, std::size_t reach, const Stub& stub);

  /// Null unless `address` is in a stub. Otherwise its detour's owner.
  [[nodiscard]] void* owner_at(std::uintptr_t address) const;

 private:
  struct Chunk {
    std::uintptr_t begin;
    std::size_t used;
  };
  LastingVector<Chunk> chunks_;
  LastingVector<Chunk> relays_;
};

/// Makes a stretch of code writable at the first change, for as long as it lives. No file is changed.
class CodeWriter {
 public:
  CodeWriter(std::uintptr_t begin, std::uintptr_t end, int protection);
  ~CodeWriter();
  CodeWriter(const CodeWriter&) = delete;
  CodeWriter& operator=(const CodeWriter&) = delete;

  /// False if the system refuses.
  bool write(std::uintptr_t address, std::span<const std::uint8_t> bytes);
  /// The same, and leaves the old bytes in `bytes`.
  bool exchange(std::uintptr_t address, std::span<std::uint8_t> bytes);

 private:
  std::uintptr_t begin_;
  std::size_t size_;
  int protection_;
  bool is_open_ = false;
};

class Detour {
 public:
  /// The instruction must be movable. Nothing if there is no memory within reach.
  static std::optional<Detour> make(StubPool& pool, std::uintptr_t address, const Instruction& instruction,
                                    DetourHandler handler, void* owner, bool runs_in_place);

  /// Makes a jump of what would be a trap, if it can. `code` is that of the module, from the instruction on.
  void try_punning(StubPool& pool, std::span<const std::uint8_t> code);
  /// Whether the byte at `address`, after the instruction, is part of such a jump, and so must not change.
  [[nodiscard]] bool puns_on(std::uintptr_t address) const;
  /// Goes back to a trap, at the next set_armed().
  void stop_punning();

  [[nodiscard]] std::uintptr_t address() const { return address_; }
  [[nodiscard]] std::uintptr_t end() const { return address_ + instruction_.length; }
  [[nodiscard]] const Instruction& instruction() const { return instruction_; }

  /// Replaces the instruction, or puts it back. False if the system refuses.
  bool set_armed(CodeWriter& writer, bool is_armed) const;

  /// While an armed detour is muted, it calls nothing. For a jump, that takes no system call.
  void set_muted(CodeWriter& writer, bool is_muted) const;

  /// For the handler of a SIGSEGV in the instruction. False if that was no trap.
  bool enter_from_trap(ucontext_t& context) const;

  [[nodiscard]] bool runs_in_place() const { return runs_in_place_; }
  /// Call at the end of the first call, and again when the task next faults, to undo it. The writer must
  /// reach one byte past end().
  void swap_traps(CodeWriter& writer);
  /// For the handler of that fault. False unless the instruction has run.
  bool finish_in_place(ucontext_t& context) const;

  /// For the handler of a fault in the stub. If the copy has caused it, blames the instruction itself.
  void leave_on_fault(ucontext_t& context) const;

 private:
  Detour() = default;

  std::uintptr_t address_ = 0;
  Instruction instruction_;
  Stub* stub_ = nullptr;
  std::uintptr_t relay_ = 0;
  bool traps_ = false;
  bool runs_in_place_ = false;
  /// What swap_traps() will write over the instruction and the byte after it.
  std::array<std::uint8_t, kLongestInstruction + 1> swapped_{};
};

}  // namespace reweave::engine

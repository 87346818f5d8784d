// Finds out which bytes of a module are surely instructions, and which of those are locked.
//
// Bytes that look like a locked instruction may be the middle of another, or a table that assembly keeps
// among its code. So a function is decoded along its branches, from its first instruction. What that does not
// reach is taken for code only if the function has further entries (a jump table, landing pads, or a part
// that the compiler has moved away), has no operand that points into itself, and decodes without a fault.
#pragma once

#include <cstdint>
#include <span>

#include "engine/platform/module_code.h"

namespace reweave::engine {

/// Whether the whole module is one that the engine relies on between a task's steps: libc, the loader, the
/// unwinder, an allocator or a sanitizer. A task must not be switched from while it holds their locks.
bool serves_engine(const ModuleCode& code);

/// The code must not have been patched.
class CodeScan {
 public:
  explicit CodeScan(const ModuleCode& code);
  ~CodeScan();
  CodeScan(const CodeScan&) = delete;
  CodeScan& operator=(const CodeScan&) = delete;

  /// The first locked instruction from `address` on, or 0. It decodes only the functions that may have one.
  std::uintptr_t next_locked(std::uintptr_t address);

  /// Whether an instruction surely begins at `address`. False in the functions of an allocator or a sanitizer
  /// that is linked into the module, for the reason above.
  bool is_instruction(std::uintptr_t address);

 private:
  enum class Mark : std::uint8_t { unknown, inside, instruction, locked };
  enum class Progress : std::uint8_t { untouched, decoded, excluded };
  struct Walk;

  Mark& mark_at(std::uintptr_t address) { return marks_[address - code_->begin()]; }
  [[nodiscard]] bool may_be_in_locked(std::uintptr_t address, const Function& function) const;
  bool decode_around(std::uintptr_t address);
  void decode(const Function& function);
  void follow(Walk& walk, std::uintptr_t entry);
  std::uintptr_t take_instruction(Walk& walk, std::uintptr_t address);
  void exclude_with_callees(std::uintptr_t entry);

  const ModuleCode* code_;
  std::span<std::byte> memory_;
  std::span<std::uint32_t> pending_;  ///< A stack of places yet to be decoded.
  std::span<Mark> marks_;             ///< For each byte.
  std::span<Progress> progress_;      ///< For each function.
};

}  // namespace reweave::engine

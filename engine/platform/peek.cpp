#include "engine/platform/peek.h"

#include "engine/protocol/ids.h"

asm(R"(
  .text
  .irp name, 1, 2, 4, 8, nothing
  .globl reweave_peek_\name
  .hidden reweave_peek_\name
  .endr
  .cfi_startproc
reweave_peek_1: movzbl (%rdi), %eax; ret
reweave_peek_2: movzwl (%rdi), %eax; ret
reweave_peek_4: mov (%rdi), %eax; ret
reweave_peek_8: mov (%rdi), %rax; ret
reweave_peek_nothing: xor %eax, %eax; ret
  .cfi_endproc
)");

namespace reweave::engine {

/// Each reads as many bytes as its name says, with its first instruction.
[[gnu::visibility("hidden")]] std::uint64_t peek_1(std::uintptr_t address) asm("reweave_peek_1");
[[gnu::visibility("hidden")]] std::uint64_t peek_2(std::uintptr_t address) asm("reweave_peek_2");
[[gnu::visibility("hidden")]] std::uint64_t peek_4(std::uintptr_t address) asm("reweave_peek_4");
[[gnu::visibility("hidden")]] std::uint64_t peek_8(std::uintptr_t address) asm("reweave_peek_8");
[[gnu::visibility("hidden")]] std::uint64_t peek_nothing() asm("reweave_peek_nothing");

std::uint64_t peek_value(std::uintptr_t address, std::size_t size) {
  if (size >= 2 * sizeof(std::uint64_t))
    return fold(peek_8(address + sizeof(std::uint64_t)), 0) ^ peek_8(address);
  if (size >= sizeof(std::uint64_t)) return peek_8(address);
  if (size >= sizeof(std::uint32_t)) return peek_4(address);
  if (size >= sizeof(std::uint16_t)) return peek_2(address);
  return size != 0 ? peek_1(address) : 0;
}

bool skip_failed_peek(ucontext_t& context) {
  greg_t& code = context.uc_mcontext.gregs[REG_RIP];
  const auto after = reinterpret_cast<greg_t>(peek_nothing);
  if (code < reinterpret_cast<greg_t>(peek_1) || code >= after) return false;
  code = after;
  return true;
}

}  // namespace reweave::engine

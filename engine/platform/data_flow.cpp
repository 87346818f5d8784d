#include "engine/platform/data_flow.h"

#include <Zydis/Zydis.h>

#include <array>
#include <cstring>
#include <span>

#include "engine/protocol/ids.h"

/// The loop that is left may have any alignment of the stack. The frame pointer lets unwinders through.
[[gnu::visibility("hidden")]] void aligned_call() asm("reweave_aligned_call");
asm(R"(
  .text
  .globl reweave_aligned_call
  .hidden reweave_aligned_call
  .type reweave_aligned_call, @function
reweave_aligned_call:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  call *%rsi
  ud2
  .cfi_endproc
  .size reweave_aligned_call, . - reweave_aligned_call
)");

namespace reweave::engine {
namespace {

// A RegisterSet has the low byte of each general register, then the rest of each, then the vector registers,
// and then the low bits of the flags.
constexpr unsigned kUpperPartsAt = 16;
constexpr unsigned kVectorsAt = 32;
constexpr unsigned kFlagsAt = 48;
constexpr std::uint64_t kTrackedFlags = 0xfff;
constexpr greg_t kTrapFlag = 0x100;
constexpr std::int64_t kStackGuardOffset = 0x28;
constexpr unsigned kWidestValueBytes = 16;

/// In the order of the registers' numbers.
constexpr std::array kSavedAs{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                              REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

ZydisRegister whole_of(ZydisRegister part) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

bool is_general(ZydisRegister name) { return ZydisRegisterGetClass(whole_of(name)) == ZYDIS_REGCLASS_GPR64; }

bool ends_single_stepping(const ZydisDecodedInstruction& instruction) {
  const ZydisInstructionCategory category = instruction.meta.category;
  // A `hlt` may be the way into a site, which is a part of the loop.
  return category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
         (category == ZYDIS_CATEGORY_SYSTEM && instruction.mnemonic != ZYDIS_MNEMONIC_HLT);
}

bool uses_no_data(const ZydisDecodedInstruction& instruction) {
  const ZydisInstructionCategory category = instruction.meta.category;
  return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
         category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_PREFETCHWT1 ||
         category == ZYDIS_CATEGORY_CET;
}

/// As `xor eax, eax`, whose result does not depend on the register.
bool clears_register(const ZydisDecodedInstruction& instruction,
                     std::span<const ZydisDecodedOperand> operands) {
  const ZydisMnemonic name = instruction.mnemonic;
  return (name == ZYDIS_MNEMONIC_XOR || name == ZYDIS_MNEMONIC_SUB || name == ZYDIS_MNEMONIC_PXOR) &&
         operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
         operands[0].reg.value == operands[1].reg.value;
}

class FlowBuilder {
 public:
  FlowBuilder(const ucontext_t& context, const ZydisDecodedInstruction& instruction)
      : context_(&context), instruction_(&instruction) {
    flow_.code = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  }

  DataFlow build(std::span<const ZydisDecodedOperand> operands) && {
    flow_.is_pause = instruction_->mnemonic == ZYDIS_MNEMONIC_PAUSE;
    if (uses_no_data(*instruction_)) return flow_;
    const ZydisInstructionCategory category = instruction_->meta.category;
    flow_.is_conditional = category == ZYDIS_CATEGORY_COND_BR;
    flow_.is_branch = instruction_->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
    flow_.is_opaque = category == ZYDIS_CATEGORY_RDRAND || category == ZYDIS_CATEGORY_RDSEED ||
                      category == ZYDIS_CATEGORY_RDPID || category == ZYDIS_CATEGORY_STRINGOP ||
                      instruction_->mnemonic == ZYDIS_MNEMONIC_CPUID || category == ZYDIS_CATEGORY_SYSTEM;
    for (const ZydisDecodedOperand& operand : operands) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) add_register(operand);
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) add_memory(operand);
    }
    if (clears_register(*instruction_, operands)) flow_.reads = flow_.inputs = 0;
    if (const ZydisAccessedFlags* flags = instruction_->cpu_flags) {
      flow_.reads |= (flags->tested & kTrackedFlags) << kFlagsAt;
      flow_.writes |= ((flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & kTrackedFlags)
                      << kFlagsAt;
      add_input(static_cast<std::uint64_t>(context_->uc_mcontext.gregs[REG_EFL]) & flags->tested);
    }
    return flow_;
  }

 private:
  void add_input(std::uint64_t value) { flow_.inputs = fold(flow_.inputs + 1, value); }

  void add_input(const void* bytes, std::size_t size) {
    std::array<std::uint64_t, 2> words{};
    std::memcpy(words.data(), bytes, size);
    for (const std::uint64_t word : words) add_input(word);
  }

  [[nodiscard]] std::uint64_t value_of(ZydisRegister name) const {
    return static_cast<std::uint64_t>(
        context_->uc_mcontext.gregs[kSavedAs[ZydisRegisterGetId(whole_of(name))]]);
  }

  static RegisterSet all_of(ZydisRegister name) {
    return (RegisterSet{1} << kUpperPartsAt | 1U) << ZydisRegisterGetId(whole_of(name));
  }

  void add_register(const ZydisDecodedOperand& operand) {
    const ZydisRegister name = operand.reg.value;
    const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
    // A push or a call moves the stack pointer by a constant, whatever the data.
    const bool moves_stack =
        name == ZYDIS_REGISTER_RSP && operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (kind == ZYDIS_REGCLASS_FLAGS || kind == ZYDIS_REGCLASS_IP || moves_stack) return;
    bool reads = (operand.actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) != 0;
    RegisterSet parts = 0;
    if (is_general(name)) {
      const bool is_high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
      const bool is_low_byte = kind == ZYDIS_REGCLASS_GPR8 && !is_high_byte;
      parts = is_low_byte ? RegisterSet{1} << ZydisRegisterGetId(whole_of(name)) : all_of(name);
      reads = reads || is_high_byte || kind == ZYDIS_REGCLASS_GPR16;  // The rest of the register stays.
      const std::uint64_t value = value_of(name);
      if (reads) add_input(is_low_byte ? value % 256 : value);
    } else if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_XMM15) {
      parts = RegisterSet{1} << (kVectorsAt + ZydisRegisterGetId(name));
      reads =
          reads || (operand.size < 8 * kWidestValueBytes && instruction_->mnemonic != ZYDIS_MNEMONIC_MOVQ);
      if (reads) add_input(&context_->uc_mcontext.fpregs->_xmm[ZydisRegisterGetId(name)], kWidestValueBytes);
    } else {
      flow_.is_opaque = true;
      const bool is_wide = kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
      if (is_wide && ZydisRegisterGetId(name) < static_cast<int>(kFlagsAt - kVectorsAt))
        parts = RegisterSet{1} << (kVectorsAt + ZydisRegisterGetId(name));
    }
    if (reads) flow_.reads |= parts;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) flow_.writes |= parts;
  }

  void add_memory(const ZydisDecodedOperand& operand) {
    const ZydisDecodedOperandMem& memory = operand.mem;
    const bool only_computes = memory.type == ZYDIS_MEMOP_TYPE_AGEN;
    auto address = static_cast<std::uintptr_t>(memory.disp.value);
    if (memory.base == ZYDIS_REGISTER_RIP) address += flow_.code + instruction_->length;
    for (const auto& [name, scale] :
         {std::pair(memory.base, 1), std::pair(memory.index, int{memory.scale})}) {
      if (name == ZYDIS_REGISTER_NONE || !is_general(name)) continue;
      address += value_of(name) * scale;
      (only_computes ? flow_.reads : flow_.steers) |= all_of(name);
    }
    if (only_computes) return add_input(address);
    if (memory.segment == ZYDIS_REGISTER_FS) {
      flow_.may_poll = address != kStackGuardOffset;
      address += reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
    }
    const std::uintptr_t size = operand.size / 8U;
    const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    if (writes && memory.base == ZYDIS_REGISTER_RSP && operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
      address -= size;
    // Masked and repeated instructions may not touch all of their operand, which need not be mapped then.
    const bool is_exact = instruction_->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY
                              ? size <= kWidestValueBytes
                              : instruction_->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX && size <= 8;
    flow_.is_opaque = flow_.is_opaque || !is_exact || memory.type != ZYDIS_MEMOP_TYPE_MEM ||
                      memory.segment == ZYDIS_REGISTER_GS || instruction_->address_width != 64 ||
                      is_bit_test();
    if (writes) flow_.stored = {address, address + size};
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) == 0) return;
    flow_.loaded = {address, address + size};
    if (!flow_.is_opaque) add_input(reinterpret_cast<const void*>(address), size);
  }

  /// With its offset in a register, a bit test may reach beyond its operand.
  [[nodiscard]] bool is_bit_test() const {
    const ZydisMnemonic name = instruction_->mnemonic;
    return name >= ZYDIS_MNEMONIC_BT && name <= ZYDIS_MNEMONIC_BTS && instruction_->raw.imm[0].size == 0;
  }

  const ucontext_t* context_;
  const ZydisDecodedInstruction* instruction_;
  DataFlow flow_;
};

}  // namespace

std::optional<DataFlow> data_flow_at(const ucontext_t& context) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  // The decoder reads no byte beyond the instruction's end.
  const auto* code = reinterpret_cast<const void*>(context.uc_mcontext.gregs[REG_RIP]);
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, ZYDIS_MAX_INSTRUCTION_LENGTH, &instruction,
                                           operands.data())) ||
      ends_single_stepping(instruction))
    return std::nullopt;
  return FlowBuilder(context, instruction).build(std::span(operands).first(instruction.operand_count));
}

void set_single_stepping(ucontext_t& context, bool on) {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
}

void divert(ucontext_t& context, void (*function)(const void* return_address)) {
  greg_t* registers = context.uc_mcontext.gregs;
  // A return address lies just past the instruction that it stands for.
  const greg_t return_address = registers[REG_RIP] + 1;
  registers[REG_RSP] -= sizeof return_address;
  *reinterpret_cast<greg_t*>(registers[REG_RSP]) = return_address;
  registers[REG_RDI] = return_address;
  registers[REG_RSI] = reinterpret_cast<greg_t>(function);
  registers[REG_RIP] = reinterpret_cast<greg_t>(aligned_call);
}

}  // namespace reweave::engine

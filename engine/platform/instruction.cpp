#include "engine/platform/instruction.h"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#include <algorithm>

namespace reweave::engine {
namespace {

constexpr std::uint8_t kStackPointerNumber = 4;
/// The value of ModRM.mod with which the operand is a register.
constexpr std::uint8_t kRegisterForm = 3;

ZydisDecoder make_decoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return decoder;
}

bool has_memory_form(const ZydisDecodedInstruction& decoded) {
  return (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && decoded.raw.modrm.mod != kRegisterForm;
}

bool is_relative_form(const ZydisDecodedInstruction& decoded) {
  constexpr std::uint8_t kDisplacementOnly = 5;
  return has_memory_form(decoded) && decoded.raw.modrm.mod == 0 && decoded.raw.modrm.rm == kDisplacementOnly;
}

bool is_locked(const ZydisDecodedInstruction& decoded) {
  return (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || decoded.mnemonic == ZYDIS_MNEMONIC_MFENCE ||
         (decoded.mnemonic == ZYDIS_MNEMONIC_XCHG && has_memory_form(decoded));
}

Locking locking_of(const ZydisDecodedInstruction& decoded, const MemoryOperand& operand) {
  if (!is_locked(decoded)) return Locking::none;
  // GCC's fence is `lock or $0, (%rsp)`, which is quicker than mfence.
  const bool adds_nothing = decoded.raw.imm[0].size != 0 && decoded.raw.imm[0].value.u == 0 &&
                            (decoded.mnemonic == ZYDIS_MNEMONIC_OR || decoded.mnemonic == ZYDIS_MNEMONIC_ADD);
  if (adds_nothing && operand.base == kStackPointerNumber && operand.displacement <= 0) return Locking::fence;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MFENCE:
      return Locking::fence;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_XADD:
      return Locking::add;
    case ZYDIS_MNEMONIC_CMPXCHG:
    case ZYDIS_MNEMONIC_CMPXCHG8B:
    case ZYDIS_MNEMONIC_CMPXCHG16B:
      return Locking::compare;
    default:
      return Locking::update;
  }
}

Flow flow_of(const ZydisDecodedInstruction& decoded) {
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Flow::branch;
    case ZYDIS_CATEGORY_UNCOND_BR:
      if (decoded.mnemonic != ZYDIS_MNEMONIC_JMP) return Flow::next;  // xabort
      return decoded.raw.imm[0].is_relative != 0 ? Flow::jump : Flow::indirect_jump;
    case ZYDIS_CATEGORY_RET:
      return Flow::stop;
    default:
      return decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || decoded.mnemonic == ZYDIS_MNEMONIC_HLT ? Flow::stop
                                                                                              : Flow::next;
  }
}

bool is_movable(const ZydisDecodedInstruction& decoded) {
  constexpr std::array kBoundToPlace{ZYDIS_CATEGORY_CALL,    ZYDIS_CATEGORY_PUSH,      ZYDIS_CATEGORY_POP,
                                     ZYDIS_CATEGORY_SYSCALL, ZYDIS_CATEGORY_INTERRUPT, ZYDIS_CATEGORY_SYSTEM,
                                     ZYDIS_CATEGORY_CET};
  return decoded.length >= 2 && flow_of(decoded) == Flow::next &&
         std::ranges::find(kBoundToPlace, decoded.meta.category) == kBoundToPlace.end();
}

std::uint8_t number_of(ZydisRegister name) {
  const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
  return kind == ZYDIS_REGCLASS_GPR64 || kind == ZYDIS_REGCLASS_GPR32
             ? static_cast<std::uint8_t>(ZydisRegisterGetId(name))
             : MemoryOperand::kNoRegister;
}

void add_operand(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand& operand,
                 Instruction& instruction) {
  const ZydisDecodedOperandMem& memory = operand.mem;  // NOLINT(cppcoreguidelines-pro-type-union-access)
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || memory.type == ZYDIS_MEMOP_TYPE_AGEN ||
      decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
    return;
  }
  const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  if (operand.visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT || memory.type != ZYDIS_MEMOP_TYPE_MEM ||
      memory.segment == ZYDIS_REGISTER_GS) {
    instruction.writes_elsewhere |= writes;
    return;
  }
  instruction.size = operand.size / 8;
  instruction.reads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
  instruction.writes = writes;
  instruction.operand = {.displacement = memory.disp.value,
                         .base = number_of(memory.base),
                         .index = number_of(memory.index),
                         .scale = memory.scale,
                         .is_thread_local = memory.segment == ZYDIS_REGISTER_FS,
                         .is_narrow = decoded.address_width == 32};
}

}  // namespace

std::optional<Instruction> decode_instruction(std::span<const std::uint8_t> bytes) {
  const ZydisDecoder decoder = make_decoder();
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded, operands.data())))
    return std::nullopt;
  Instruction instruction{.length = decoded.length};
  std::ranges::copy(bytes.first(decoded.length), instruction.bytes.begin());
  for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count))
    add_operand(decoded, operand, instruction);
  if (is_relative_form(decoded)) {
    instruction.operand.displacement = decoded.raw.disp.value;
    instruction.operand.relative_at = decoded.raw.disp.offset;
  }
  instruction.locking = locking_of(decoded, instruction.operand);
  instruction.is_movable = is_movable(decoded);
  return instruction;
}

std::optional<Instruction> decode_instruction(std::uintptr_t address) {
  // Zydis reads one byte at a time, as it needs them.
  return decode_instruction({reinterpret_cast<const std::uint8_t*>(address), kLongestInstruction});
}

std::uintptr_t operand_address(const Instruction& instruction, std::uintptr_t address,
                               const GeneralRegisters& registers) {
  const MemoryOperand& operand = instruction.operand;
  auto sum = static_cast<std::uintptr_t>(operand.displacement);
  if (operand.relative_at != 0) sum += address + instruction.length;
  if (operand.base != MemoryOperand::kNoRegister) sum += registers[operand.base];
  if (operand.index != MemoryOperand::kNoRegister) sum += registers[operand.index] * operand.scale;
  if (operand.is_narrow) sum = static_cast<std::uint32_t>(sum);
  return operand.is_thread_local ? sum + reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()) : sum;
}

std::uintptr_t operand_address(const Instruction& instruction, std::uintptr_t address,
                               const ucontext_t& context) {
  constexpr std::array kPlaces{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                               REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  GeneralRegisters registers;
  std::ranges::transform(kPlaces, registers.begin(), [&](int place) {
    return static_cast<std::uint64_t>(context.uc_mcontext.gregs[place]);
  });
  return operand_address(instruction, address, registers);
}

Outline outline_instruction(std::span<const std::uint8_t> bytes, std::uintptr_t address) {
  const ZydisDecoder decoder = make_decoder();
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &decoded)))
    return {};
  Outline outline{decoded.length, flow_of(decoded), is_locked(decoded)};
  const std::uintptr_t end = address + decoded.length;
  const auto displacement = static_cast<std::uintptr_t>(decoded.raw.disp.value);
  const std::uint64_t number = decoded.raw.imm[0].value.u;
  if (decoded.raw.imm[0].is_relative != 0) {
    outline.target = end + number;
  } else if (is_relative_form(decoded)) {
    outline.mentioned = end + displacement;
  } else {
    outline.mentioned = decoded.raw.disp.size >= 32 ? displacement : number;
  }
  return outline;
}

}  // namespace reweave::engine

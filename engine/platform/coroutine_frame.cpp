#include "engine/platform/coroutine_frame.h"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#include <array>
#include <cstring>

namespace reweave::engine {
namespace {

struct FrameField {
  std::int64_t offset = 0;
  std::uint16_t bits = 0;
  bool operator==(const FrameField&) const = default;
};

struct FullInstruction {
  std::uintptr_t address = 0;
  ZydisDecodedInstruction info{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
};

/// Calls `action` with each instruction of the function, until it returns true.
template <class Action>
void sweep(const ModuleCode& code, const Function& function, Action action) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  for (FullInstruction at{.address = function.begin}; at.address < function.end;
       at.address += at.info.length) {
    const std::span<const std::uint8_t> bytes = code.bytes_from(at.address);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &at.info, at.operands.data())) ||
        action(at))
      return;
  }
}

std::optional<FrameField> small_field(const ZydisDecodedOperand& operand) {
  constexpr std::int64_t kFirstField = 2 * sizeof(void*);
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type != ZYDIS_MEMOP_TYPE_MEM ||
      operand.size > 16 || operand.mem.base == ZYDIS_REGISTER_RSP || operand.mem.base == ZYDIS_REGISTER_RIP ||
      operand.mem.disp.value < kFirstField)
    return std::nullopt;
  return FrameField{operand.mem.disp.value, operand.size};
}

std::optional<FrameField> first_field_read(const ModuleCode& code, const Function& resume) {
  std::optional<FrameField> field;
  sweep(code, resume, [&field](const FullInstruction& at) {
    for (const ZydisDecodedOperand& operand : std::span(at.operands).first(at.info.operand_count_visible)) {
      if (!field && (operand.actions & ZYDIS_OPERAND_ACTION_READ) != 0) field = small_field(operand);
    }
    return field.has_value();
  });
  return field;
}

/// The number may go there by way of a register.
std::optional<std::uintptr_t> store_of(const ModuleCode& code, const Function& function, FrameField field,
                                       std::uint64_t number) {
  const auto whole = [](const ZydisDecodedOperand& operand) {
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
  };
  std::array<bool, ZYDIS_REGISTER_MAX_VALUE + 1> holds_number{};
  std::optional<std::uintptr_t> found;
  sweep(code, function, [&](const FullInstruction& at) {
    const ZydisDecodedOperand& target = at.operands[0];
    const ZydisDecodedOperand& source = at.operands[1];
    const bool moves_number =
        at.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
        (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE
             ? source.imm.value.u == number
             : source.type == ZYDIS_OPERAND_TYPE_REGISTER && holds_number[whole(source)]);
    if (target.type == ZYDIS_OPERAND_TYPE_REGISTER && (target.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0)
      holds_number[whole(target)] = moves_number;
    if (moves_number && small_field(target) == field) found = at.address;
    return found.has_value();
  });
  return found;
}

}  // namespace

bool may_begin_coroutine(const ModuleCode& code, std::uintptr_t first, std::uintptr_t second) {
  const auto begins_function = [&code](std::uintptr_t address) {
    const std::optional<std::size_t> index = code.function_around(address);
    return index && code.function(*index).begin == address;
  };
  return code.holds(first) && code.holds(second) && first != second && begins_function(first) &&
         begins_function(second);
}

std::optional<std::uintptr_t> suspension_point(const ModuleCode& code, AddressRange frame) {
  const std::optional<std::size_t> index =
      code.function_around(*reinterpret_cast<const std::uintptr_t*>(frame.begin));
  const std::optional<FrameField> field =
      index ? first_field_read(code, code.function(*index)) : std::nullopt;
  if (!field || frame.begin + field->offset + field->bits / 8 > frame.end) return std::nullopt;
  std::uint64_t number = 0;
  std::memcpy(&number, reinterpret_cast<const void*>(frame.begin + field->offset), field->bits / 8);
  if (const auto store = store_of(code, code.function(*index), *field, number)) return store;
  // Clang leaves the first co_await in the function that starts the coroutine, which it puts just before.
  return *index != 0 ? store_of(code, code.function(*index - 1), *field, number) : std::nullopt;
}

}  // namespace reweave::engine

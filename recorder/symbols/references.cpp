#include "recorder/symbols/references.h"

#include <gelf.h>

#include <cstring>
#include <span>

namespace reweave::recorder {
namespace {

/// Whether the bytes just before a relative address make it the operand of such an instruction.
bool begins_reference(std::span<const std::uint8_t, 2> before, Reference kind) {
  constexpr std::uint8_t kCall = 0xe8;
  constexpr std::uint8_t kJump = 0xe9;
  constexpr std::uint8_t kLoadAddress = 0x8d;
  constexpr std::uint8_t kModeAndBase = 0xc7;
  constexpr std::uint8_t kRelative = 0x05;
  if (kind == Reference::call) return before[1] == kCall || before[1] == kJump;
  return before[0] == kLoadAddress && (before[1] & kModeAndBase) == kRelative;
}

}  // namespace

std::vector<Address> references_to(const ElfFile& file, Address function, Reference kind) {
  std::vector<Address> found;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0) continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) continue;
    const std::span code(static_cast<const std::uint8_t*>(data->d_buf), data->d_size);
    for (std::size_t at = 2; at + sizeof(std::int32_t) <= code.size(); ++at) {
      std::int32_t distance = 0;
      std::memcpy(&distance, &code[at], sizeof distance);
      if (header.sh_addr + at + sizeof distance + distance == function &&
          begins_reference(code.subspan(at - 2).first<2>(), kind))
        found.push_back(header.sh_addr + at);
    }
  }
  return found;
}

bool resumes_coroutine(std::string_view symbol) {
  return symbol.ends_with(".actor") || symbol.ends_with(".resume");
}

}  // namespace reweave::recorder

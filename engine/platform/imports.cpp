#include "engine/platform/imports.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr std::uintptr_t kPageBytes = 4096;

const Elf64_Phdr* segment_of(const dl_phdr_info& module, Elf64_Word type) {
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found != segments.end() ? &*found : nullptr;
}

void store(const dl_phdr_info& module, Elf64_Addr offset, void* function) {
  const std::uintptr_t page = (module.dlpi_addr + offset) / kPageBytes * kPageBytes;
  // The loader seals each page whose end lies in this segment.
  const Elf64_Phdr* sealed = segment_of(module, PT_GNU_RELRO);
  const bool is_sealed = sealed != nullptr && (offset | (kPageBytes - 1)) - sealed->p_vaddr < sealed->p_memsz;
  if (is_sealed && raw_syscall(SYS_mprotect, page, kPageBytes, PROT_READ | PROT_WRITE) != 0) return;
  *reinterpret_cast<void**>(module.dlpi_addr + offset) = function;
  if (is_sealed) raw_syscall(SYS_mprotect, page, kPageBytes, PROT_READ);
}

/// Calls `action` with each one's symbol, and the offset of the word that has its address.
template <class Action>
void for_each_import(const dl_phdr_info& module, Action action) {
  // Only where this segment is writable has the loader turned its offsets into addresses.
  const Elf64_Phdr* dynamic = segment_of(module, PT_DYNAMIC);
  if (dynamic == nullptr || (dynamic->p_flags & PF_W) == 0) return;
  std::array<Elf64_Addr, DT_JMPREL + 1> tags{};
  for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < std::ssize(tags)) tags[entry->d_tag] = entry->d_un.d_val;
  }
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(tags[DT_SYMTAB]);
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& import :
         std::span(reinterpret_cast<const Elf64_Rela*>(tags[table]), tags[size] / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(import.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const char* name =
          reinterpret_cast<const char*>(tags[DT_STRTAB]) + symbols[ELF64_R_SYM(import.r_info)].st_name;
      action(name, import.r_offset);
    }
  }
}

}  // namespace

bool imports_any(const dl_phdr_info& module, std::initializer_list<std::string_view> prefixes) {
  bool found = false;
  for_each_import(module, [&](const char* name, Elf64_Addr /*offset*/) {
    found =
        found || std::ranges::any_of(prefixes, [symbol = std::string_view(name)](std::string_view prefix) {
          return symbol.starts_with(prefix);
        });
  });
  return found;
}

void redirect_imports(const dl_phdr_info& module, void* (*replacement)(const char* symbol)) {
  for_each_import(module, [&](const char* name, Elf64_Addr offset) {
    if (void* function = replacement(name)) store(module, offset, function);
  });
}

}  // namespace reweave::engine

#include "engine/memory/imports.h"

#include <link.h>
#include <sys/mman.h>

#include <array>
#include <span>
#include <utility>

#include "engine/core/raw_syscall.h"
#include "engine/memory/shadow.h"

namespace reweave::engine::memory {
namespace {

struct Request {
  void* (*replacement)(const char* symbol);
  unsigned long long loads_seen;
};

constinit unsigned long long loads_seen = 0;

const Elf64_Phdr* segment_of(const dl_phdr_info& module, Elf64_Word type) {
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found != segments.end() ? &*found : nullptr;
}

void store(const dl_phdr_info& module, Elf64_Addr offset, void* function) {
  const std::uintptr_t page = (module.dlpi_addr + offset) / kPage * kPage;
  // The loader seals each page whose end lies in this segment.
  const Elf64_Phdr* sealed = segment_of(module, PT_GNU_RELRO);
  const bool is_sealed = sealed != nullptr && (offset | (kPage - 1)) - sealed->p_vaddr < sealed->p_memsz;
  if (is_sealed && raw_syscall(SYS_mprotect, page, kPage, PROT_READ | PROT_WRITE) != 0) return;
  *reinterpret_cast<void**>(module.dlpi_addr + offset) = function;
  if (is_sealed) raw_syscall(SYS_mprotect, page, kPage, PROT_READ);
}

void redirect_in(const dl_phdr_info& module, const Request& request) {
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
      if (void* function = request.replacement(name)) store(module, import.r_offset, function);
    }
  }
}

}  // namespace

void redirect_imports(void* (*replacement)(const char* symbol)) {
  Request request{replacement, loads_seen};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        const Request& own = *static_cast<Request*>(data);
        loads_seen = module->dlpi_adds;
        if (loads_seen == own.loads_seen) return 1;
        redirect_in(*module, own);
        return 0;
      },
      &request);
}

}  // namespace reweave::engine::memory

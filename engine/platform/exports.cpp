#include "engine/platform/exports.h"

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace reweave::engine {
namespace {

struct SymbolTable {
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  const std::uint32_t* hashes = nullptr;  ///< The section .gnu.hash.
};

SymbolTable symbol_table_of(const dl_phdr_info& module) {
  SymbolTable table;
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    // Only where this segment is writable has the loader turned its offsets into addresses.
    const std::uintptr_t base = (segment.p_flags & PF_W) != 0 ? 0 : module.dlpi_addr;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      const std::uintptr_t address = base + entry->d_un.d_ptr;
      if (entry->d_tag == DT_SYMTAB) table.symbols = reinterpret_cast<const Elf64_Sym*>(address);
      if (entry->d_tag == DT_STRTAB) table.names = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_GNU_HASH) table.hashes = reinterpret_cast<const std::uint32_t*>(address);
    }
  }
  return table;
}

std::uint32_t gnu_hash(std::string_view name) {
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  return hash;
}

bool is_engine_or_executable(const dl_phdr_info& module) {
  return *module.dlpi_name == '\0' || find_export(module, "reweave_explore") != nullptr;
}

}  // namespace

void* find_export(const dl_phdr_info& module, const char* name) {
  const auto [symbols, names, hashes] = symbol_table_of(module);
  if (hashes == nullptr || hashes[0] == 0) return nullptr;
  const std::uint32_t first_hashed = hashes[1];
  const std::span buckets(hashes + 4 + (2 * std::size_t{hashes[2]}), hashes[0]);
  const std::uint32_t* chains = buckets.data() + buckets.size();
  for (std::uint32_t index = buckets[gnu_hash(name) % buckets.size()]; index >= first_hashed; ++index) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        std::strcmp(names + symbol.st_name, name) == 0)
      return reinterpret_cast<void*>(module.dlpi_addr + symbol.st_value);
    if (chains[index - first_hashed] % 2 != 0) break;
  }
  return nullptr;
}

std::optional<dl_phdr_info> find_exporter(const char* name) {
  struct Search {
    const char* name;
    std::optional<dl_phdr_info> found;
  } search{name, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        auto& state = *static_cast<Search*>(data);
        if (find_export(*module, state.name) == nullptr || is_engine_or_executable(*module)) return 0;
        state.found = *module;
        return 1;
      },
      &search);
  return search.found;
}

void* find_export(const char* name) {
  const std::optional<dl_phdr_info> module = find_exporter(name);
  return module ? find_export(*module, name) : nullptr;
}

}  // namespace reweave::engine

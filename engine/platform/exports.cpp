#include "engine/platform/exports.h"

#include <cstdint>

namespace reweave::engine {
namespace {

struct SymbolTable {
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  const Elf64_Versym* versions = nullptr;
  const std::uint32_t* gnu_hashes = nullptr;
  const std::uint32_t* old_hashes = nullptr;
};

SymbolTable symbol_table_of(const link_map& module) {
  SymbolTable table;
  for (const Elf64_Dyn* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    // The loader turns these offsets into addresses, unless they are read-only, as the vDSO's are.
    const std::uintptr_t value = entry->d_un.d_ptr;
    const std::uintptr_t address = value < module.l_addr ? module.l_addr + value : value;
    if (entry->d_tag == DT_SYMTAB) table.symbols = reinterpret_cast<const Elf64_Sym*>(address);
    if (entry->d_tag == DT_STRTAB) table.names = reinterpret_cast<const char*>(address);
    if (entry->d_tag == DT_VERSYM) table.versions = reinterpret_cast<const Elf64_Versym*>(address);
    if (entry->d_tag == DT_GNU_HASH) table.gnu_hashes = reinterpret_cast<const std::uint32_t*>(address);
    if (entry->d_tag == DT_HASH) table.old_hashes = reinterpret_cast<const std::uint32_t*>(address);
  }
  return table;
}

bool defines(const SymbolTable& table, std::uint32_t index, const char* name) {
  constexpr Elf64_Versym kNotDefault = 0x8000;
  if (table.symbols[index].st_shndx == SHN_UNDEF ||
      (table.versions != nullptr && (table.versions[index] & kNotDefault) != 0))
    return false;
  const char* other = table.names + table.symbols[index].st_name;
  for (; *name == *other; ++name, ++other) {
    if (*name == '\0') return true;
  }
  return false;
}

/// The symbol's index, or 0.
std::uint32_t find_by_gnu_hash(const SymbolTable& table, const char* name) {
  std::uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter)
    hash = hash * 33 + static_cast<unsigned char>(*letter);
  const std::uint32_t bucket_count = table.gnu_hashes[0];
  const std::uint32_t first_hashed = table.gnu_hashes[1];
  const std::uint32_t* buckets = table.gnu_hashes + 4 + (2 * std::size_t{table.gnu_hashes[2]});
  for (std::uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0; ++index) {
    // A symbol's hash, whose lowest bit says instead that the bucket ends there.
    const std::uint32_t chain = buckets[bucket_count + index - first_hashed];
    if (chain / 2 == hash / 2 && defines(table, index, name)) return index;
    if (chain % 2 != 0) break;
  }
  return 0;
}

std::uint32_t find_symbol(const SymbolTable& table, const char* name) {
  if (table.gnu_hashes != nullptr) return find_by_gnu_hash(table, name);
  // Few modules have only the old table, whose second word is the number of symbols.
  for (std::uint32_t index = 1; table.old_hashes != nullptr && index < table.old_hashes[1]; ++index) {
    if (defines(table, index, name)) return index;
  }
  return 0;
}

bool is_engine_module(const link_map& module) { return module.l_ld == _DYNAMIC; }

/// The vDSO has functions with libc's names, which return errors as the kernel does.
bool is_vdso(const link_map& module) { return find_export(module, "__vdso_clock_gettime") != nullptr; }

}  // namespace

void* find_export(const link_map& module, const char* name) {
  const SymbolTable table = symbol_table_of(module);
  const std::uint32_t index = find_symbol(table, name);
  if (index == 0) return nullptr;
  const Elf64_Sym& symbol = table.symbols[index];
  const std::uintptr_t address = module.l_addr + symbol.st_value;
  if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) return reinterpret_cast<void* (*)()>(address)();
  return reinterpret_cast<void*>(address);
}

const link_map* find_exporter(const char* name) {
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (!is_engine_module(*module) && find_export(*module, name) != nullptr) return module;
  }
  return nullptr;
}

void* find_next(const char* name) {
  void* earlier = nullptr;
  bool is_after_engine = false;
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (is_engine_module(*module)) {
      is_after_engine = true;
    } else if (void* const found = is_vdso(*module) ? nullptr : find_export(*module, name)) {
      if (is_after_engine) return found;
      earlier = found;
    }
  }
  return earlier;
}

}  // namespace reweave::engine

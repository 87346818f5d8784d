#include "replay/run/sanitizers.h"

#include <fcntl.h>
#include <gelf.h>

#include <cstdlib>
#include <memory>

#include <algorithm>
#include "engine/protocol/sanitizers.h"

namespace reweave::replay {
namespace {

std::string_view name_at(Elf* elf, const GElf_Shdr& header, std::size_t offset) {
  const char* name = elf_strptr(elf, header.sh_link, offset);
  return name != nullptr ? name : "";
}

bool needs_runtime(Elf* elf, const GElf_Shdr& header, Elf_Data* data) {
  GElf_Dyn entry{};
  for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr; ++index) {
    if (entry.d_tag != DT_NEEDED) continue;
    const std::string_view name = name_at(elf, header, entry.d_un.d_val);
    if (name.starts_with("libtsan.") || name.starts_with("libclang_rt.tsan")) return true;
  }
  return false;
}

/// A runtime that is linked statically exports its interceptors, or at least its entry points.
bool contains_runtime(Elf* elf, const GElf_Shdr& header, Elf_Data* data) {
  GElf_Sym symbol{};
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    if (symbol.st_shndx != SHN_UNDEF && name_at(elf, header, symbol.st_name) == "__tsan_init") return true;
  }
  return false;
}

}  // namespace

bool has_thread_sanitizer(const std::filesystem::path& executable) {
  const Descriptor file(open(executable.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0) return false;
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.number(), ELF_C_READ_MMAP, nullptr), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_DYNAMIC && needs_runtime(elf.get(), header, elf_getdata(section, nullptr)))
      return true;
    if (header.sh_type == SHT_DYNSYM && contains_runtime(elf.get(), header, elf_getdata(section, nullptr)))
      return true;
  }
  return false;
}

void add_sanitizer_options(Variables& variables) {
  const bool needs_symbols = std::ranges::any_of(kSanitizerVariables, [](const char* name) {
    const std::string_view own = std::getenv(name) != nullptr ? std::getenv(name) : "";
    return own.find("suppressions=") != std::string_view::npos ||
           own.find("symbolize=1") != std::string_view::npos;
  });
  for (const char* name : kSanitizerVariables) {
    const char* own = std::getenv(name);
    variables[name] = std::string(own != nullptr ? own : "") +
                      std::string(needs_symbols ? "" : kNoSanitizerSymbols) + std::string(kSanitizerOptions);
  }
}

}  // namespace reweave::replay

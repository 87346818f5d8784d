#include "recorder/symbols/elf_file.h"

#include <cxxabi.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>

namespace reweave::recorder {
namespace {

std::string build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  if (size <= 0) return {};
  const std::span id(static_cast<const unsigned char*>(bytes), static_cast<std::size_t>(size));
  return fmt::format("{:02x}", fmt::join(id, ""));
}

/// The length of the operator's name at the start of `text`, whose brackets do not nest. 0 if there is none.
std::size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  const std::string_view rest = text.substr(kWord.size());
  if (rest.starts_with("()") || rest.starts_with("[]") || rest.starts_with(' ')) return kWord.size() + 2;
  return kWord.size() + std::min(rest.find_first_not_of("<>=-+*/%&|^!~,"), rest.size());
}

void erase_all(std::string& text, std::string_view part) {
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at))
    text.erase(at, part.size());
}

std::string without_brackets(std::string_view text) {
  std::string name;
  int depth = 0;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(operator_length(text), 1);
    const char first = text.front();
    if (depth == 0 && text.starts_with("{lambda")) name += "lambda";
    if (std::string_view("<([{").find(first) != std::string_view::npos) {
      ++depth;
    } else if (std::string_view(">)]}").find(first) != std::string_view::npos) {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0) {
      name += text.substr(0, length);
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return name;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::filesystem::path& path,
                                       const std::optional<std::string>& build_id) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return nullptr;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr)));
  const bool usable = elf_kind(file->handle()) == ELF_K_ELF && elf_cntl(file->handle(), ELF_C_FDREAD) == 0;
  ::close(descriptor);
  if (!usable || (build_id && build_id_of(file->handle()) != *build_id)) return nullptr;
  file->read_symbols();
  return file;
}

void ElfFile::read_symbols() {
  for (Elf_Scn* section = elf_nextscn(handle(), nullptr); section != nullptr;
       section = elf_nextscn(handle(), section)) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) continue;
      if (type != STT_FUNC && type != STT_OBJECT) continue;
      if (const char* name = elf_strptr(handle(), header.sh_link, symbol.st_name)) {
        symbols_.push_back({symbol.st_value, symbol.st_value + symbol.st_size, name, type == STT_OBJECT});
      }
    }
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::begin);
}

const ElfFile::Symbol* ElfFile::symbol_at(Address address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::begin);
  if (after == symbols_.begin() || address >= std::prev(after)->end) return nullptr;
  return &*std::prev(after);
}

std::string short_name(const char* symbol) {
  // The demangler would also read a C name such as "i" as a type.
  const std::unique_ptr<char, void (*)(void*)> demangled(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                                 : nullptr,
      std::free);
  std::string name = demangled ? demangled.get() : symbol;
  erase_all(name, "(anonymous namespace)::");
  name = without_brackets(name);
  for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) erase_all(name, qualifier);
  name.erase(name.find_last_not_of(' ') + 1);
  if (name.ends_with("lambda::operator()")) name.erase(name.rfind("::"));
  const bool has_return_type = name.find("operator ") == std::string::npos && !name.starts_with("guard ");
  return has_return_type ? name.substr(name.rfind(' ') + 1) : name;
}

}  // namespace reweave::recorder

// The changes to ELF files that the engine's build needs, and no linker makes.
//
//     edit_elf place-thread-locals IN.a OUT.a
//     edit_elf hide-exports IN.so OUT.so
//     edit_elf weaken-imports IN.so OUT.so
//
// docs/architecture.md, "What the engine keeps to itself", says why.
#include <ar.h>
#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "engine/platform/thread_block_room.h"

namespace {

using Bytes = std::span<char>;

/// An archive aligns its members to only two bytes, so structures are copied out and back.
template <class T>
std::vector<T> read_table(Bytes bytes) {
  std::vector<T> table(bytes.size() / sizeof(T));
  std::memcpy(table.data(), bytes.data(), table.size() * sizeof(T));
  return table;
}

template <class T>
void write_table(Bytes bytes, const std::vector<T>& table) {
  std::memcpy(bytes.data(), table.data(), table.size() * sizeof(T));
}

bool is_elf(Bytes bytes) { return std::string_view(bytes.data(), bytes.size()).starts_with(ELFMAG); }

class ElfFile {
 public:
  explicit ElfFile(Bytes bytes) : bytes_(bytes) {
    if (!is_elf(bytes)) throw std::runtime_error("it is not an ELF file");
    const Elf64_Ehdr header = read_table<Elf64_Ehdr>(bytes.first(sizeof(Elf64_Ehdr))).front();
    sections_ = read_table<Elf64_Shdr>(bytes.subspan(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
  }

  [[nodiscard]] const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  [[nodiscard]] Bytes contents(const Elf64_Shdr& section) const {
    return bytes_.subspan(section.sh_offset, section.sh_size);
  }

 private:
  Bytes bytes_;
  std::vector<Elf64_Shdr> sections_;
};

/// Gives each thread-local a fixed offset from the thread pointer.
class ThreadLocals {
 public:
  std::size_t offset_of(const std::string& name, std::size_t bytes) {
    const auto [entry, is_new] = offsets_.emplace(name, reweave::engine::kRoomOffset + used_);
    if (is_new) used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    if (used_ > reweave::engine::kRoomBytes) throw std::runtime_error("its thread-locals are too large");
    return entry->second;
  }

 private:
  static constexpr std::size_t kAlignment = 16;

  std::map<std::string, std::size_t> offsets_;
  std::size_t used_ = 0;
};

/// Code that was compiled for an executable has the offset of each thread-local as a constant, which no
/// linker can fill in for a shared library. This fills it in.
void place_thread_locals(const ElfFile& object, ThreadLocals& locals) {
  const std::vector<Elf64_Shdr>& sections = object.sections();
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA) continue;
    const Elf64_Shdr& symbol_table = sections.at(section.sh_link);
    const auto symbols = read_table<Elf64_Sym>(object.contents(symbol_table));
    auto relocations = read_table<Elf64_Rela>(object.contents(section));
    for (Elf64_Rela& relocation : relocations) {
      if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_TPOFF32) continue;
      const Elf64_Sym& symbol = symbols.at(ELF64_R_SYM(relocation.r_info));
      const std::string name = &object.contents(sections.at(symbol_table.sh_link))[symbol.st_name];
      if (symbol.st_size == 0 || sections.at(symbol.st_shndx).sh_type != SHT_NOBITS)
        throw std::runtime_error("the thread-local '" + name + "' has no size, or does not start as zeros");
      const auto offset =
          static_cast<std::int32_t>(locals.offset_of(name, symbol.st_size) + relocation.r_addend);
      write_table(object.contents(sections.at(section.sh_info)).subspan(relocation.r_offset),
                  std::vector{offset});
      relocation = {relocation.r_offset, ELF64_R_INFO(0, R_X86_64_NONE), 0};
    }
    write_table(object.contents(section), relocations);
  }
}

void place_thread_locals_of_archive(Bytes archive) {
  if (!std::string_view(archive.data(), archive.size()).starts_with(ARMAG))
    throw std::runtime_error("it is not a static library");
  ThreadLocals locals;
  for (std::size_t at = SARMAG; at + sizeof(ar_hdr) <= archive.size();) {
    const ar_hdr header = read_table<ar_hdr>(archive.subspan(at, sizeof(ar_hdr))).front();
    const Bytes member =
        archive.subspan(at + sizeof header, std::stoul(std::string(header.ar_size, sizeof header.ar_size)));
    if (is_elf(member)) place_thread_locals(ElfFile(member), locals);
    at += sizeof header + member.size() + member.size() % 2;
  }
}

template <class Entry>
void edit_tables(const ElfFile& file, Elf64_Word type, void (*edit)(std::vector<Entry>&)) {
  for (const Elf64_Shdr& section : file.sections()) {
    if (section.sh_type != type) continue;
    auto table = read_table<Entry>(file.contents(section));
    edit(table);
    write_table(file.contents(section), table);
  }
}

/// The loader binds a hidden symbol within its own library, and gives it to no other. Without a soname, the
/// library cannot be taken for one that a program asks for.
void hide_exports(Bytes library) {
  edit_tables<Elf64_Sym>(ElfFile(library), SHT_DYNSYM, [](auto& symbols) {
    for (Elf64_Sym& symbol : symbols) {
      if (symbol.st_shndx != SHN_UNDEF) symbol.st_other = STV_HIDDEN;
    }
  });
  edit_tables<Elf64_Dyn>(ElfFile(library), SHT_DYNAMIC, [](auto& entries) {
    std::erase_if(entries, [](const Elf64_Dyn& entry) { return entry.d_tag == DT_SONAME; });
  });
}

/// A linker does not insist on finding a weak symbol. The loader still insists on the symbol's version.
void weaken_imports(Bytes library) {
  edit_tables<Elf64_Sym>(ElfFile(library), SHT_DYNSYM, [](auto& symbols) {
    for (Elf64_Sym& symbol : symbols) {
      if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
        symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    }
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments, arguments + count);
  const std::map<std::string, void (*)(Bytes)> edits{{"place-thread-locals", place_thread_locals_of_archive},
                                                     {"hide-exports", hide_exports},
                                                     {"weaken-imports", weaken_imports}};
  if (words.size() != 4 || !edits.contains(words[1])) {
    std::cerr << "usage: edit_elf place-thread-locals|hide-exports|weaken-imports IN OUT\n";
    return 2;
  }
  try {
    std::ifstream in(words[2], std::ios::binary);
    if (!in) throw std::runtime_error("it cannot be opened");
    std::string bytes(std::istreambuf_iterator<char>(in), {});
    edits.at(words[1])(bytes);
    if (!(std::ofstream(words[3], std::ios::binary) << bytes << std::flush))
      throw std::runtime_error(words[3] + " cannot be written");
  } catch (const std::exception& error) {
    std::cerr << "edit_elf: cannot change " << words[2] << ": " << error.what() << '\n';
    return 1;
  }
  return 0;
}

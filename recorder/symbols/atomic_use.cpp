#include "recorder/symbols/atomic_use.h"

#include <elfutils/libdw.h>

#include <string_view>

#include "recorder/symbols/elf_file.h"

namespace reweave::recorder {
namespace {

bool is_atomic_header(const char* path) {
  const std::string_view name = path != nullptr ? path : "";
  return name.find("/c++/") != std::string_view::npos &&
         (name.ends_with("/atomic") || name.ends_with("/atomic_base.h"));
}

bool has_line_in_atomic_header(Dwarf_Die unit) {
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(&unit, &lines, &count) != 0) return false;
  for (std::size_t index = 0; index < count; ++index) {
    if (is_atomic_header(dwarf_linesrc(dwarf_onesrcline(lines, index), nullptr, nullptr))) return true;
  }
  return false;
}

}  // namespace

bool has_code_for_atomics(const Module& module) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(module.path, module.build_id);
  if (file == nullptr) return false;
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(file->handle(), DWARF_C_READ, nullptr),
                                                      dwarf_end);
  Dwarf_Die entry{};
  for (Dwarf_CU* unit = nullptr; dwarf != nullptr && dwarf_get_units(dwarf.get(), unit, &unit, nullptr,
                                                                     nullptr, &entry, nullptr) == 0;) {
    if (has_line_in_atomic_header(entry)) return true;
  }
  return false;
}

}  // namespace reweave::recorder

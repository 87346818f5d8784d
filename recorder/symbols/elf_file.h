// An executable, a shared library or a file of debug information, with its symbol table.
#pragma once

#include <libelf.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recorder/model/trace.h"

namespace reweave::recorder {

class ElfFile {
 public:
  struct Symbol {
    Address begin = 0;
    Address end = 0;
    const char* name = nullptr;  ///< Mangled. Lives as long as the file.
    bool is_data = false;
  };

  /// Null unless `path` is an ELF file with this build ID, since another build would give wrong lines.
  /// Without an ID, any build will do.
  static std::unique_ptr<ElfFile> open(const std::filesystem::path& path,
                                       const std::optional<std::string>& build_id);

  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }

  /// The symbol that covers `address`, or null.
  [[nodiscard]] const Symbol* symbol_at(Address address) const;

  [[nodiscard]] Elf* handle() const { return elf_.get(); }

 private:
  explicit ElfFile(Elf* elf) : elf_(elf, elf_end) {}
  void read_symbols();

  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::vector<Symbol> symbols_;  ///< By address.
};

/// A symbol as people say it: "shop::Stock::take", with no return type, parameters or template arguments.
std::string short_name(const char* symbol);

}  // namespace reweave::recorder

// The machine code of a loaded executable or library, and its functions. They are taken from the table that
// unwinders use, which stripped files keep.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace reweave::engine {

struct Function {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  bool has_landing_pads = false;  ///< An exception may enter it in the middle.

  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - begin < end - begin; }
};

/// One executable segment.
class ModuleCode {
 public:
  /// Nothing if the segment is not code, or is code that the loader changes.
  static std::optional<ModuleCode> of(const dl_phdr_info& module, const Elf64_Phdr& segment);

  [[nodiscard]] std::uintptr_t begin() const { return begin_; }
  [[nodiscard]] std::uintptr_t end() const { return begin_ + image_.size(); }
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - begin_ < image_.size(); }
  [[nodiscard]] int protection() const { return protection_; }
  [[nodiscard]] bool is_executable_file() const { return *name_ == '\0'; }
  [[nodiscard]] std::string_view name() const { return name_; }  ///< Empty for the executable.

  [[nodiscard]] std::span<const std::uint8_t> bytes_from(std::uintptr_t address) const {
    return image_.subspan(address - begin_);
  }

  /// Takes the bytes from the file from now on, since a debugger's breakpoints hide some of those in memory.
  void read_from_file();

  /// Differs between two versions of a file. 0 if the file cannot be found.
  [[nodiscard]] std::uint64_t hash_of_file_status() const;
  [[nodiscard]] std::uint64_t hash_of_bytes() const;

  /// In the order of their addresses. One that lies in another segment, or is described in a rare way, is
  /// empty.
  [[nodiscard]] std::size_t function_count() const { return functions_.size(); }
  [[nodiscard]] Function function(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> function_around(std::uintptr_t address) const;

  /// Calls `action` with the name and the address of each function that other modules can call.
  template <class Action>
  void for_each_export(Action action) const {
    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_shndx != SHN_UNDEF && holds(bias_ + symbol.st_value))
        action(std::string_view(symbol_names_ + symbol.st_name), bias_ + symbol.st_value);
    }
  }

 private:
  /// A row of .eh_frame_hdr. Both count from the start of that section.
  struct FunctionRow {
    std::int32_t code;
    std::int32_t description;
  };

  [[nodiscard]] const char* path() const { return is_executable_file() ? "/proc/self/exe" : name_; }
  void find_functions(std::uintptr_t header);
  bool read_dynamic_section(const Elf64_Phdr& segment);

  const char* name_ = "";
  std::uintptr_t bias_ = 0;
  std::uintptr_t begin_ = 0;
  std::uint64_t file_offset_ = 0;
  std::span<const std::uint8_t> image_;
  int protection_ = 0;
  std::uintptr_t function_base_ = 0;
  std::span<const FunctionRow> functions_;
  std::span<const Elf64_Sym> symbols_;
  const char* symbol_names_ = nullptr;
};

}  // namespace reweave::engine

// Functions, files and lines from DWARF.
//
// This uses libdw's lower layer only. Its upper layer, libdwfl, may ask a debuginfod server for missing
// files, needs the .debug_aranges section that clang leaves out, and walks a whole unit for each address.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "recorder/model/trace.h"
#include "recorder/symbols/elf_file.h"

namespace reweave::recorder {

class DebugInfo {
 public:
  /// `file` must outlive this.
  explicit DebugInfo(const ElfFile& file);

  [[nodiscard]] bool empty() const { return units_.empty(); }

  /// The innermost inlined function at `address`, then those around it. Source text is left empty.
  std::vector<SourceLocation> locate(Address address);

  /// The line of the co_await whose number the instruction at `store` saves, in the coroutine that `resume`
  /// resumes. 0 if that is the instruction's own line.
  std::uint32_t await_line(Address store, Address resume);

  /// Where the function with this name, of those that locate() gives for `address`, is written.
  SourceLocation declaration_at(Address address, std::string_view name);

  /// The static variable that begins at `address`, or null. To keep large programs quick, it is looked for
  /// only in the units whose code has been located.
  [[nodiscard]] const Dwarf_Die* variable_at(Address address) const;

 private:
  struct Range {
    Address begin = 0;
    Address end = 0;
    Dwarf_Die entry{};
  };

  static void add_ranges(std::vector<Range>& ranges, Dwarf_Die covered, const Dwarf_Die& entry);
  static const Range* find(const std::vector<Range>& ranges, Address address);
  std::vector<Dwarf_Die> calls_at(Dwarf_Die unit, Address address);
  void index_unit(Dwarf_Die unit);
  void index_children(Dwarf_Die parent, const Dwarf_Die* scope);
  std::string qualified_name(Dwarf_Die entry);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::vector<Range> units_;      ///< By address.
  std::vector<Range> functions_;  ///< By address; of the indexed units only.
  /// Entries are keyed by where they are mapped, which unlike their offsets is unique across split files.
  std::unordered_set<const void*> indexed_;
  std::unordered_map<const void*, Dwarf_Die> enclosing_scope_;
  std::unordered_map<Address, Dwarf_Die> variables_;
};

}  // namespace reweave::recorder

#include "recorder/symbols/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string_view>

namespace reweave::recorder {
namespace {

/// Bounds each walk along references, which a damaged file could make circular.
constexpr int kMaxLinks = 32;

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) == 0 ? value : 0;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  Dwarf_Attribute attribute{};
  const char* folder = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
  return (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

/// The entry that declares `entry`. Only that one is nested in its class and namespace.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int link = 0; link < kMaxLinks; ++link) {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) == nullptr &&
        dwarf_attr(&entry, DW_AT_specification, &attribute) == nullptr) {
      break;
    }
    Dwarf_Die target{};
    if (dwarf_formref_die(&attribute, &target) == nullptr) break;
    entry = target;
  }
  return entry;
}

/// Replaces `scope` with its block or inlined call that covers `address`, if it has one.
bool descend(Dwarf_Die& scope, Address address) {
  Dwarf_Die child{};
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&child, address) > 0) {
      scope = child;
      return true;
    }
  }
  return false;
}

/// 0 unless the variable has one fixed address.
Address static_address(Dwarf_Die& variable) {
  Dwarf_Attribute location{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return 0;
  }
  if (operations->atom == DW_OP_addr) return operations->number;
  Dwarf_Attribute indexed{};
  Dwarf_Addr address = 0;
  const bool is_indexed =
      operations->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, operations, &indexed) == 0;
  return is_indexed && dwarf_formaddr(&indexed, &address) == 0 ? address : 0;
}

SourceLocation call_site_of(Dwarf_Die& call) {
  SourceLocation location{.line = static_cast<std::uint32_t>(number_of(call, DW_AT_call_line))};
  Dwarf_Die unit{};
  Dwarf_Files* files = nullptr;
  if (dwarf_diecu(&call, &unit, nullptr, nullptr) != nullptr &&
      dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    location.file = full_path(unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr));
  }
  return location;
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die entry{};
  while (dwarf_ && dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0) {
    add_ranges(units_, entry, entry);
  }
  std::ranges::stable_sort(units_, {}, &Range::begin);
}

void DebugInfo::add_ranges(std::vector<Range>& ranges, Dwarf_Die covered, const Dwarf_Die& entry) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&covered, at, &base, &begin, &end)) > 0;) {
    // The linker moves the ranges of code that it dropped to 0 or 1.
    if (begin > 1 && begin < end) ranges.push_back({begin, end, entry});
  }
}

const DebugInfo::Range* DebugInfo::find(const std::vector<Range>& ranges, Address address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::begin);
  if (after == ranges.begin() || address >= std::prev(after)->end) return nullptr;
  // Several units may describe one inline function. The linker kept the code of the first.
  return &*std::ranges::lower_bound(ranges, std::prev(after)->begin, {}, &Range::begin);
}

void DebugInfo::index_unit(Dwarf_Die unit) {
  if (!indexed_.insert(unit.addr).second) return;
  const auto known = static_cast<std::ptrdiff_t>(functions_.size());
  index_children(unit, nullptr);
  std::ranges::stable_sort(functions_.begin() + known, functions_.end(), {}, &Range::begin);
  std::ranges::inplace_merge(functions_, functions_.begin() + known, {}, &Range::begin);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as scopes nest in the source.
void DebugInfo::index_children(Dwarf_Die parent, const Dwarf_Die* scope) {
  Dwarf_Die child{};
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_lexical_block) index_children(child, scope);
    if (const Address address = tag == DW_TAG_variable ? static_address(child) : 0)
      variables_.emplace(address, child);
    if (tag == DW_TAG_subprogram) add_ranges(functions_, child, child);
    if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
        tag == DW_TAG_structure_type || tag == DW_TAG_union_type) {
      if (scope != nullptr) enclosing_scope_.emplace(child.addr, *scope);
      index_children(child, &child);
    }
  }
}

std::string DebugInfo::qualified_name(Dwarf_Die entry) {
  std::string name;
  for (int link = 0; link < kMaxLinks; ++link) {
    entry = declaration_of(entry);
    Dwarf_Die unit{};
    if (dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr) index_unit(unit);
    const char* own = dwarf_diename(&entry);
    const std::string part = own != nullptr ? short_name(own) : "";
    if (!part.empty()) {
      name.insert(0, name.empty() ? part : part + "::");
    } else if (name.starts_with("operator()") && dwarf_tag(&entry) != DW_TAG_namespace) {
      name.replace(0, std::string_view("operator()").size(), "lambda");
    }
    const auto scope = enclosing_scope_.find(entry.addr);
    if (scope == enclosing_scope_.end()) break;
    entry = scope->second;
  }
  return name;
}

const Dwarf_Die* DebugInfo::variable_at(Address address) const {
  const auto found = variables_.find(address);
  return found != variables_.end() ? &found->second : nullptr;
}

/// The function that covers `address`, and then those that are inlined into it there.
std::vector<Dwarf_Die> DebugInfo::calls_at(Dwarf_Die unit, Address address) {
  // Under -gsplit-dwarf the unit is a skeleton, and the functions are in its counterpart.
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  index_unit(split.addr != nullptr ? split : unit);
  const Range* function = find(functions_, address);
  if (function == nullptr) return {};

  std::vector<Dwarf_Die> calls{function->entry};
  for (Dwarf_Die scope = calls.front(); descend(scope, address);) {
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  return calls;
}

SourceLocation DebugInfo::declaration_at(Address address, std::string_view name) {
  const Range* range = find(units_, address);
  for (const Dwarf_Die& call :
       range != nullptr ? calls_at(range->entry, address) : std::vector<Dwarf_Die>()) {
    if (qualified_name(call) != name) continue;
    // GCC gives a lambda's line to its closure type.
    Dwarf_Die entry = declaration_of(call);
    const auto scope = enclosing_scope_.find(entry.addr);
    int line = 0;
    if (dwarf_decl_line(&entry, &line) != 0 && scope != enclosing_scope_.end()) entry = scope->second;
    Dwarf_Die unit = range->entry;
    if (dwarf_decl_line(&entry, &line) == 0)
      return {.file = full_path(unit, dwarf_decl_file(&entry)), .line = static_cast<std::uint32_t>(line)};
  }
  return {};
}

std::vector<SourceLocation> DebugInfo::locate(Address address) {
  const Range* range = find(units_, address);
  if (range == nullptr) return {};
  Dwarf_Die unit = range->entry;

  SourceLocation location;
  int line = 0;
  if (Dwarf_Line* row = dwarf_getsrc_die(&unit, address); row != nullptr && dwarf_lineno(row, &line) == 0) {
    location.file = full_path(unit, dwarf_linesrc(row, nullptr, nullptr));
    location.line = static_cast<std::uint32_t>(line);
  }

  std::vector<Dwarf_Die> calls = calls_at(unit, address);
  if (calls.empty()) return {location};
  std::vector<SourceLocation> locations;
  for (; !calls.empty(); calls.pop_back()) {
    location.name = qualified_name(calls.back());
    locations.push_back(location);
    if (calls.size() > 1) location = call_site_of(calls.back());
  }
  return locations;
}

/// Newer GCCs give the store the line of the coroutine's closing brace, as they do the code at its entry. The
/// co_await is then the statement that it is in, or in unoptimised code the one that follows.
std::uint32_t DebugInfo::await_line(Address store, Address resume) {
  constexpr Address kEntryBytes = 32;
  const Range* range = find(units_, store);
  if (range == nullptr) return 0;
  Dwarf_Die unit = range->entry;
  Dwarf_Lines* table = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(&unit, &table, &count) != 0) return 0;
  struct Row {
    Address address = 0;
    int line = 0;
    bool is_statement = false;
  };
  std::vector<Row> rows(count);
  for (std::size_t index = 0; index < count; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(table, index);
    dwarf_lineaddr(row, &rows[index].address);
    dwarf_lineno(row, &rows[index].line);
    dwarf_linebeginstatement(row, &rows[index].is_statement);
  }
  const auto after = std::ranges::upper_bound(rows, store, {}, &Row::address);
  if (after == rows.begin() || after == rows.end()) return 0;
  const Row own = *std::prev(after);
  const auto is_at_entry = [&](const Row& row) {
    return row.address - resume < kEntryBytes && row.line == own.line;
  };
  if (std::ranges::none_of(rows, is_at_entry)) return 0;
  if (own.is_statement) return after->line;
  const auto statement =
      std::find_if(std::reverse_iterator(after), rows.rend(), std::mem_fn(&Row::is_statement));
  return statement != rows.rend() ? statement->line : 0;
}

}  // namespace reweave::recorder

#include "recorder/symbols/member_path.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <optional>
#include <string_view>

namespace reweave::recorder {
namespace {

/// Bounds the walk through types, which a damaged file could make circular.
constexpr int kMaxDepth = 32;

/// A type without its aliases and qualifiers.
struct Type {
  Dwarf_Die entry{};
  Dwarf_Word size = 0;
};

std::optional<Type> type_of(Dwarf_Die entry) {
  Dwarf_Attribute attribute{};
  Type type;
  const bool is_known =
      dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type.entry) != nullptr &&
      dwarf_peel_type(&type.entry, &type.entry) == 0 && dwarf_aggregate_size(&type.entry, &type.size) == 0 &&
      type.size != 0;
  return is_known ? std::optional(type) : std::nullopt;
}

bool is_reserved(std::string_view name) {
  return name.starts_with("__") || (name.size() > 1 && name[0] == '_' && name[1] >= 'A' && name[1] <= 'Z');
}

/// Each of these moves `offset` into a part of `whole`, adds that part to `path`, and returns its type.
std::optional<Type> into_element(Type whole, Dwarf_Word& offset, std::string& path) {
  const std::optional<Type> element = type_of(whole.entry);
  if (!element) return std::nullopt;
  Dwarf_Word stride = whole.size;
  Dwarf_Die dimension{};
  for (int end = dwarf_child(&whole.entry, &dimension); end == 0;
       end = dwarf_siblingof(&dimension, &dimension)) {
    Dwarf_Attribute attribute{};
    Dwarf_Word count = 0;
    if (dwarf_formudata(dwarf_attr(&dimension, DW_AT_upper_bound, &attribute), &count) == 0) {
      ++count;
    } else {
      dwarf_formudata(dwarf_attr(&dimension, DW_AT_count, &attribute), &count);
    }
    if (count == 0 || count > stride) return std::nullopt;
    stride /= count;
    path += fmt::format("[{}]", offset / stride);
    offset %= stride;
  }
  return element;
}

std::optional<Type> into_member(Type whole, Dwarf_Word& offset, std::string& path) {
  std::optional<Type> base;
  Dwarf_Word base_begin = 0;
  Dwarf_Die part{};
  for (int end = dwarf_child(&whole.entry, &part); end == 0; end = dwarf_siblingof(&part, &part)) {
    Dwarf_Attribute attribute{};
    Dwarf_Word begin = 0;
    if (dwarf_formudata(dwarf_attr(&part, DW_AT_data_member_location, &attribute), &begin) != 0) continue;
    const std::optional<Type> type = type_of(part);
    if (!type || offset < begin || offset - begin >= type->size) continue;
    // An empty base overlaps the first member, so members come first.
    if (dwarf_tag(&part) == DW_TAG_inheritance) {
      base = type;
      base_begin = begin;
      continue;
    }
    const char* own = dwarf_diename(&part);
    const std::string_view name = own != nullptr ? own : "";
    const bool is_storage_of_array = name == "_M_elems" || name == "__elems_";
    if (is_reserved(name) && !is_storage_of_array) return std::nullopt;
    if (!name.empty() && !is_storage_of_array) path += fmt::format(".{}", name);
    offset -= begin;
    return type;
  }
  offset -= base_begin;
  return base;
}

}  // namespace

std::string member_path(Dwarf_Die variable, Dwarf_Word offset) {
  std::string path;
  std::optional<Type> type = type_of(variable);
  for (int depth = 0; type && depth < kMaxDepth; ++depth) {
    const int tag = dwarf_tag(&type->entry);
    if (tag != DW_TAG_array_type && tag != DW_TAG_structure_type && tag != DW_TAG_class_type) break;
    type = tag == DW_TAG_array_type ? into_element(*type, offset, path) : into_member(*type, offset, path);
  }
  return offset != 0 ? fmt::format("{}+{}", path, offset) : path;
}

}  // namespace reweave::recorder

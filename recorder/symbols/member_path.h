// Names a part of a variable as its source would.
#pragma once

#include <elfutils/libdw.h>

#include <string>

namespace reweave::recorder {

/// The way from `variable` to what lies `offset` bytes into it, such as "[1].mu". It stops at the standard
/// library's own members, and ends with "+N" if that leaves some of the offset.
std::string member_path(Dwarf_Die variable, Dwarf_Word offset);

}  // namespace reweave::recorder

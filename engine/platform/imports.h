// The functions that a loaded module takes from others.
#pragma once

#include <link.h>

#include <initializer_list>
#include <string_view>

namespace reweave::engine {

/// Whether it imports a symbol that begins with one of these.
bool imports_any(const dl_phdr_info& module, std::initializer_list<std::string_view> prefixes);

/// Asks `replacement` about each imported function. Unless the answer is null, calls go there from then on.
///
/// It is for functions that cannot be interposed: their names are not known in advance, or a definition in
/// the engine would keep the linker from giving the program the library that has them.
void redirect_imports(const dl_phdr_info& module, void* (*replacement)(const char* symbol));

}  // namespace reweave::engine

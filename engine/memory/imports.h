// The functions that a loaded module takes from others.
#pragma once

#include <link.h>

#include <string_view>

namespace reweave::engine::memory {

bool imports(const dl_phdr_info& module, std::string_view symbol);

/// Asks `replacement` about each imported function. Unless the answer is null, calls go there from then on.
///
/// It is for functions that cannot be interposed: their names are not known in advance, or a definition in
/// the engine would keep the linker from giving the program the library that has them.
void redirect_imports(const dl_phdr_info& module, void* (*replacement)(const char* symbol));

}  // namespace reweave::engine::memory

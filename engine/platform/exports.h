// Finds functions in the loaded libraries. Unlike dlsym it also sees those that a plug-in has loaded for
// itself, allocates nothing, and leaves dlerror alone.
#pragma once

#include <link.h>

#include <optional>

namespace reweave::engine {

/// The function of that name that `module` defines, hidden or not. Null if there is none.
void* find_export(const dl_phdr_info& module, const char* name);

/// The first shared library, other than the engine, that defines the function.
std::optional<dl_phdr_info> find_exporter(const char* name);

/// The function in that library, or null.
void* find_export(const char* name);

}  // namespace reweave::engine

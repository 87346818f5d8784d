// Finds functions in the loaded modules. An interposer may be called from within an allocator or the loader,
// where dlsym is not safe: it allocates, and frees the text of dlerror. These call no function at all. They
// also see the libraries that a plug-in has loaded for itself.
#pragma once

#include <link.h>

namespace reweave::engine {

/// The default version of the function that `module` defines, hidden or not. Null if there is none.
void* find_export(const link_map& module, const char* name);

/// The first module that defines the function, apart from the engine. Null if there is none.
const link_map* find_exporter(const char* name);

/// The function's first definition after the engine's, or else its last before that. Null if there is none.
void* find_next(const char* name);

}  // namespace reweave::engine

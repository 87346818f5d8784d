// Tells the user's code from the code around it.
#pragma once

#include <string_view>

namespace reweave::recorder {

/// Whether the module at `path` is reweave's engine, or the C or C++ runtime.
bool is_runtime_module(std::string_view path);

/// Whether the source file at `path` is a header of the standard library, or one of reweave's.
bool is_runtime_source(std::string_view path);

/// Whether the source file at `path` belongs to an installed library.
bool is_installed_source(std::string_view path);

}  // namespace reweave::recorder

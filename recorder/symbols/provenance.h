// Tells the user's code from the code around it.
#pragma once

#include <array>
#include <string_view>

namespace reweave::recorder {

/// These may come anywhere in a path.
inline constexpr auto kRuntimeFolders = std::to_array<std::string_view>(
    {"/include/c++/", "-linux-gnu/c++/", "-linux-gnu/bits/", "/lib/gcc/", "/lib/clang/", "/libstdc++-v3/",
     "/sysroot/usr/include/", "/include/reweave/"});
/// These begin a path.
inline constexpr auto kInstalledFolders =
    std::to_array<std::string_view>({"/usr/include/", "/usr/local/include/"});

/// Whether the module at `path` is reweave's engine, or the C or C++ runtime.
bool is_runtime_module(std::string_view path);

/// Whether the source file at `path` is a header of the standard library, or one of reweave's.
bool is_runtime_source(std::string_view path);

/// Whether the source file at `path` belongs to an installed library.
bool is_installed_source(std::string_view path);

}  // namespace reweave::recorder

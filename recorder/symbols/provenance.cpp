#include "recorder/symbols/provenance.h"

#include <algorithm>
#include <array>

namespace reweave::recorder {

bool is_runtime_module(std::string_view path) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"libreweave.so", "libreweave-", "libboost_fiber.so", "libboost_context.so", "libc.so", "libm.so",
       "libpthread.so", "ld-linux", "linux-vdso", "libstdc++.so", "libgcc_s.so", "libc++.so", "libc++abi.so",
       "libunwind.so", "libasan.so", "libubsan.so", "libatomic.so"});
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(kNames, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_runtime_source(std::string_view path) {
  return std::ranges::any_of(kRuntimeFolders, [path](std::string_view folder) {
    return path.find(folder) != std::string_view::npos;
  });
}

bool is_installed_source(std::string_view path) {
  return std::ranges::any_of(kInstalledFolders,
                             [path](std::string_view folder) { return path.starts_with(folder); });
}

}  // namespace reweave::recorder

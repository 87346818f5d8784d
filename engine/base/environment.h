// Environment variables, without getenv and unsetenv. A shell defines those for itself, and they do not work
// before its `main`.
#pragma once

#include <string_view>

namespace reweave::engine {

/// Whether `entry` is `name`, an equals sign and a value.
inline bool defines(std::string_view entry, std::string_view name) {
  return entry.starts_with(name) && entry.substr(name.size()).starts_with('=');
}

/// Its value, or null.
inline char* find_variable(char* const* variables, std::string_view name) {
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    if (defines(*variables, name)) return *variables + name.size() + 1;
  }
  return nullptr;
}

}  // namespace reweave::engine

// What reweave::explore needs to know of the process that it is in. Failures throw std::runtime_error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reweave::engine {

/// Empty if it is not set.
std::string_view variable(const char* name);

/// The directory in which the program started, and its command line: what it takes to start it again.
std::string first_directory();
std::vector<std::string> own_command();

/// The `reweave` program that was built or installed with this library.
std::string supervisor_path();

/// Throws if glibc's functions would be found before the engine's, so that nothing would be controlled.
void check_link_order();

}  // namespace reweave::engine

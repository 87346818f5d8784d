#pragma once

#include <string>
#include <vector>

namespace reweave::recorder {

/// The lines of a source file, without indentation and cut to a length that a report can show. None if it
/// cannot be read.
std::vector<std::string> read_source(const std::string& path);

/// The index of the line on which a call begins. A compiler places one that takes a lambda of several lines
/// on the last of them, which says only "});".
std::size_t start_of_call(const std::vector<std::string>& lines, std::size_t index);

}  // namespace reweave::recorder

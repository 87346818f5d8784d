// The layout of --help. The man page and the shell's completion read it, and CLI11's own changes between
// versions.
#pragma once

#include <CLI/App.hpp>

namespace reweave::cli {

/// Call before adding the commands, which inherit it.
void lay_out_help(CLI::App& app);

}  // namespace reweave::cli

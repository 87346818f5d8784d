// What the groups of commands have in common.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace reweave::cli {

class JunitFile;

/// The options that every command takes, and the command that was chosen.
struct Invocation {
  std::filesystem::path archive;
  bool json = false;
  /// The words after `--`.
  std::vector<std::string> program;
  JunitFile* junit = nullptr;
  /// Returns the exit code. May throw recorder::Error.
  std::function<int()> action;

  /// What a printed command has to pass as --archive. Empty if it need not.
  [[nodiscard]] std::string archive_to_name() const;
};

/// Adds a command that takes --archive and --json. If it is chosen, `action` becomes the invocation's.
CLI::App& add_command(CLI::App& app, Invocation& invocation, const std::string& name,
                      const std::string& description, std::function<int()> action);

void add_run_commands(CLI::App& app, Invocation& invocation);  // run, replay
void add_suite_command(CLI::App& app, Invocation& invocation);
void add_report_commands(CLI::App& app, Invocation& invocation);   // show, export
void add_fix_commands(CLI::App& app, Invocation& invocation);      // verify, debug
void add_archive_commands(CLI::App& app, Invocation& invocation);  // list, check, prune, rm, import, merge
void add_serve_command(CLI::App& app, Invocation& invocation);     // For reweave::explore. Not in the help.

/// `reweave cc`. Its arguments are the compiler's, so they bypass the parser.
int compile(const std::vector<std::string>& command);

}  // namespace reweave::cli

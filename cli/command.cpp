#include "cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>

namespace reweave::cli {
namespace {

constexpr const char* kDefaultArchive = ".reweave";

}  // namespace

std::string Invocation::archive_to_name() const {
  return archive == kDefaultArchive && std::getenv("REWEAVE_ARCHIVE") == nullptr ? "" : archive.native();
}

CLI::App& add_command(CLI::App& app, Invocation& invocation, const std::string& name,
                      const std::string& description, std::function<int()> action) {
  const char* variable = std::getenv("REWEAVE_ARCHIVE");
  invocation.archive = variable != nullptr && *variable != '\0' ? variable : kDefaultArchive;
  CLI::App& command = *app.add_subcommand(name, description);
  command
      .add_option_function<std::string>(
          "--archive",
          [&invocation](const std::string& folder) {
            if (folder.empty()) throw CLI::ValidationError("--archive", "the folder's name is empty");
            invocation.archive = folder;
          },
          "The archive's folder (default: $REWEAVE_ARCHIVE, else .reweave)")
      ->type_name("DIR");
  command.add_flag("--json", invocation.json, "Print one JSON value and nothing else");
  command.callback([&invocation, chosen = std::move(action)] { invocation.action = chosen; });
  return command;
}

}  // namespace reweave::cli

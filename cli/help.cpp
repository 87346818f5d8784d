#include "cli/help.h"

#include <fmt/format.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <string>

namespace reweave::cli {
namespace {

std::string help_row(const std::string& name, const std::string& description) {
  return fmt::format("  {:<26}  {}\n", name, description);
}

std::string help_row(const CLI::Option& option) {
  std::string name = option.get_positional() ? option.get_name(true) : option.get_name(false, true);
  if (option.get_items_expected_max() != 0) name += " " + option.get_type_name();
  if (option.get_expected_max() > 1) name += " ...";
  if (option.get_required()) name += " REQUIRED";
  std::string description = option.get_description();
  for (const CLI::Option* other : option.get_needs()) description += " (needs " + other->get_name() + ")";
  for (const CLI::Option* other : option.get_excludes())
    description += " (not with " + other->get_name() + ")";
  return help_row(name, description);
}

std::string help_section(std::string_view title, const std::string& rows) {
  return rows.empty() ? "" : fmt::format("\n{}:\n{}", title, rows);
}

std::string help_of(const CLI::App* app, const std::string& name, CLI::AppFormatMode /*mode*/) {
  std::string usage = "[OPTIONS]";
  std::string positionals;
  std::string options;
  for (const CLI::Option* option : app->get_options()) {
    if (option->get_group().empty()) continue;
    (option->get_positional() ? positionals : options) += help_row(*option);
    if (!option->get_positional()) continue;
    const std::string word = option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
    usage += option->get_required() ? " " + word : " [" + word + "]";
  }
  std::string commands;
  for (const CLI::App* command : app->get_subcommands({})) {
    if (!command->get_group().empty()) commands += help_row(command->get_name(), command->get_description());
  }
  return fmt::format("{}\nUsage: {} {}{}\n{}{}{}\n{}\n", app->get_description(), name, usage,
                     commands.empty() ? "" : " [SUBCOMMAND]", help_section("Positionals", positionals),
                     help_section("Options", options), help_section("Subcommands", commands),
                     app->get_footer());
}

}  // namespace

void lay_out_help(CLI::App& app) { app.formatter_fn(help_of); }

}  // namespace reweave::cli

// The commands that look after an archive: their arguments. archive_commands_actions.cpp does the work.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/archive_actions.h"
#include "cli/command.h"
#include "recorder/model/error.h"

namespace reweave::cli {
namespace {

/// Adds a command whose `action` reads the arguments that `Arguments` holds once they are parsed.
template <class Arguments>
std::pair<CLI::App&, Arguments&> add(CLI::App& app, Invocation& invocation, const std::string& name,
                                     const std::string& description,
                                     int (*action)(const Invocation&, const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  const auto run = [&invocation, name, arguments, action] {
    // `prune --older-than 30d -- ./shop` would otherwise prune every program's recordings.
    if (!invocation.program.empty()) throw recorder::Error(name + " takes no program, and nothing after --");
    return action(invocation, *arguments);
  };
  return {add_command(app, invocation, name, description, run), *arguments};
}

void add_selection(CLI::App& command, Selection& selection) {
  command.add_option("--test", selection.test, "Only tests whose name or command contains this")
      ->type_name("TEXT");
  command.add_option("--verdict", selection.verdict, "Only this verdict, such as deadlock")
      ->type_name("VERDICT");
  command.add_flag("--failures", selection.failures, "Every verdict but pass");
  command
      .add_option("--since", selection.since,
                  "From this UTC date (2025-01-31, 2025-01-31T18:00) or age (12h, 7d)")
      ->type_name("WHEN");
  command.add_option("--before", selection.before, "Before this date or age")->type_name("WHEN");
}

}  // namespace

void add_archive_commands(CLI::App& app, Invocation& invocation) {
  auto [list, listing] = add(app, invocation, "list", "List the recordings, oldest first", list_recordings);
  add_selection(list, listing.selection);
  list.add_flag("--group", listing.group, "One line for each distinct failure");

  add_command(app, invocation, "check", "Verify every recording", [&] { return check_archive(invocation); });

  auto [prune, pruning] =
      add(app, invocation, "prune", "Remove old recordings, and give free space back", prune_archive);
  prune.add_option("--older-than", pruning.older_than, "Remove what is older than this age (30d) or date")
      ->type_name("WHEN");
  prune
      .add_option("--max-size", pruning.max_size,
                  "Keep what fits this size (500M): failures first, newest first")
      ->type_name("SIZE");
  prune.add_flag("--dry-run", pruning.dry_run, "List what would be removed, and change nothing");

  auto [remove, ids] =
      add(app, invocation, "rm", "Remove recordings, and erase their bytes", remove_recordings);
  remove.add_option("ID", ids, "Their IDs, which may be abbreviated")->required();

  auto [pack, packing] = add(app, invocation, "pack", "Write many recordings as one file", pack_recordings);
  pack.add_option("-o,--output", packing.output, "The file to write, or -")->type_name("FILE")->required();
  add_selection(pack, packing.selection);

  auto [import, files] = add(app, invocation, "import", "Add the recordings in a file", import_files);
  import.add_option("FILE", files, "What export or pack wrote: recordings, or a schedule")->required();

  auto [merge, sources] =
      add(app, invocation, "merge", "Add the recordings of other archives, and group equal failures",
          merge_archives);
  merge.add_option("ARCHIVE", sources, "Archive folders, or files that pack wrote")->required();
}

}  // namespace reweave::cli

// The commands that explain a recording.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <memory>

#include "cli/command.h"
#include "recorder/archive/archive.h"
#include "report/report.h"
#include "report/views/json.h"
#include "report/views/steps.h"
#include "report/views/terminal.h"

namespace reweave::cli {
namespace {

struct ShowOptions {
  std::string id;
  bool steps = false;
  bool output = false;
  report::StepFilter filter;
};

int show(const Invocation& invocation, const ShowOptions& options) {
  const recorder::Recording recording =
      recorder::Archive(invocation.archive, recorder::Archive::Mode::read).load(options.id);
  const report::Style style = report::style_for(STDOUT_FILENO);
  if (options.steps && invocation.json) {
    report::write_steps_json(std::cout, report::Cast(recording.run.trace), options.filter);
  } else if (options.steps) {
    report::write_steps(std::cout, report::Cast(recording.run.trace), options.filter, style);
  } else if (invocation.json) {
    report::write_report_json(std::cout, recording);
  } else if (options.output) {
    for (const std::string& line : report::printable_lines(recording.run.output)) std::cout << line << '\n';
  } else {
    std::cout << report::show(recording, style,
                              invocation.archive == ".reweave" ? "" : invocation.archive.native());
  }
  return 0;
}

void add_show(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<ShowOptions>();
  CLI::App& command = add_command(app, invocation, "show", "Explain a recording",
                                  [&invocation, options] { return show(invocation, *options); });
  command.add_option("id", options->id, "The recording")->required()->type_name("ID");
  CLI::Option* steps =
      command.add_flag("--steps", options->steps, "List every decision, block, wake, settle and clock jump");
  command.add_option("--task", options->filter.tasks, "Only this task: a name, number or spawn path")
      ->type_name("TASK")
      ->allow_extra_args(false)
      ->needs(steps);
  command.add_option("--first", options->filter.first, "Begin at this step")->type_name("STEP")->needs(steps);
  command.add_option("--last", options->filter.last, "End at this step")->type_name("STEP")->needs(steps);
  command.add_flag("--output", options->output, "Print all of the program's output")->excludes(steps);
}

}  // namespace

void add_report_commands(CLI::App& app, Invocation& invocation) { add_show(app, invocation); }

}  // namespace reweave::cli

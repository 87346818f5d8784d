// The commands that explain a recording.
#include <unistd.h>

#include <CLI/App.hpp>
#include <array>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/values.h"
#include "recorder/archive/file.h"
#include "recorder/archive/recording_file.h"
#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"
#include "replay/schedule/source.h"
#include "report/views/json.h"
#include "report/views/steps.h"
#include "report/views/text.h"
#include "report/views/timeline_files.h"
#include "report/wording/terminal.h"

namespace reweave::cli {
namespace {

struct ShowOptions {
  std::string id;
  bool steps = false;
  bool output = false;
  bool raw = false;
  report::StepFilter filter;
};

int show(const Invocation& invocation, const ShowOptions& options) {
  const recorder::Recording recording = replay::load_source(options.id, invocation.archive).recording;
  if (options.filter.first > options.filter.last) throw recorder::Error("--first is after --last");
  const report::Style style = report::style_for(STDOUT_FILENO);
  if (options.steps && invocation.json) {
    report::write_steps_json(std::cout, report::Names(recording.run.trace), options.filter);
  } else if (options.steps) {
    report::write_steps(std::cout, report::Names(recording.run.trace), options.filter, style);
  } else if (invocation.json) {
    report::write_report_json(std::cout, recording);
  } else if (options.raw) {
    std::cout << recording.run.output;
  } else if (options.output) {
    for (const std::string& line : report::printable_lines(recording.run.output)) std::cout << line << '\n';
  } else {
    std::cout << report::show(recording, style, invocation.archive_to_name());
  }
  return 0;
}

enum class Format : std::uint8_t { recording, schedule, html, perfetto };
constexpr auto kFormatNames = std::to_array<std::string_view>({"recording", "schedule", "html", "perfetto"});

struct ExportOptions {
  std::string id;
  std::string format{kFormatNames.front()};
  std::string file;
};

std::string text_in(Format format, const replay::Source& source) {
  const recorder::Recording& recording = source.recording;
  if (source.pinned && format != Format::schedule) {
    throw recorder::Error(
        "a schedule has no steps to draw; record them with `reweave verify ID|FILE -- PROGRAM`");
  }
  if (source.pinned) return recording.run.trace.note(NoteKind::schedule)->text;
  if (format == Format::html) return report::timeline_html(recording);
  if (format == Format::perfetto) return report::timeline_perfetto(recording);
  return replay::schedule_text(recording, replay::portable_form(recording.run.trace));
}

int export_to_file(const Invocation& invocation, const ExportOptions& options) {
  const auto format = static_cast<Format>(parse_name("--format", options.format, kFormatNames));
  if (invocation.json && options.file == recorder::kStandardStream) {
    throw recorder::Error("--json and `-o -` cannot both have standard output");
  }
  const replay::Source source = replay::load_source(options.id, invocation.archive);
  const std::array<std::string, 2> inputs{options.id, invocation.archive / recorder::kDataFile};
  recorder::check_overwrite(options.file, inputs);
  recorder::check_overwrite_of_named_files(options.file, source.recording);
  if (format == Format::recording) {
    recorder::write_recording_file(options.file, source.recording);
  } else {
    recorder::write_file(options.file, text_in(format, source));
  }
  if (invocation.json) {
    const report::Json json{{"id", source.recording.id}, {"format", options.format}, {"file", options.file}};
    std::cout << report::json_text(json, 2) << '\n';
  }
  return 0;
}

void add_export(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<ExportOptions>();
  CLI::App& command =
      add_command(app, invocation, "export", "Write a recording, its schedule or its timeline to a file",
                  [&invocation, options] { return export_to_file(invocation, *options); });
  command.add_option("id", options->id, "An ID or a recording's file")->required()->type_name("ID|FILE");
  command.add_option("--format", options->format, "recording (default), schedule, html or perfetto")
      ->type_name("FORMAT");
  command.add_option("-o,--output", options->file, "The file to write, or -")->required()->type_name("FILE");
}

void add_show(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<ShowOptions>();
  CLI::App& command = add_command(app, invocation, "show", "Explain a recording",
                                  [&invocation, options] { return show(invocation, *options); });
  command.add_option("id", options->id, "An ID or a recording's file")->required()->type_name("ID|FILE");
  CLI::Option* steps =
      command.add_flag("--steps", options->steps, "List every decision, block, wake, settle and clock jump");
  command.add_option("--task", options->filter.tasks, "Only this task: a name, number or spawn path")
      ->type_name("TASK")
      ->allow_extra_args(false)
      ->needs(steps);
  const auto add_bound = [&](const std::string& name, std::uint64_t& bound, const std::string& help) {
    command
        .add_option_function<std::string>(
            name, [name, &bound](const std::string& text) { bound = parse_count(name, text, 0); }, help)
        ->type_name("STEP")
        ->needs(steps);
  };
  add_bound("--first", options->filter.first, "Begin at this step");
  add_bound("--last", options->filter.last, "End at this step");
  CLI::Option* output =
      command.add_flag("--output", options->output, "Print all of the program's output")->excludes(steps);
  command.add_flag("--raw", options->raw, "Print it byte for byte, without escapes")->needs(output);
}

}  // namespace

void add_report_commands(CLI::App& app, Invocation& invocation) {
  add_show(app, invocation);
  add_export(app, invocation);
}

}  // namespace reweave::cli

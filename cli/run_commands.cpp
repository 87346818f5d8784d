// The commands that run a program: `run` and `replay`.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/campaign_flags.h"
#include "cli/junit_file.h"
#include "cli/serve.h"
#include "recorder/model/error.h"
#include "replay/commands/follow.h"
#include "replay/run/exact.h"
#include "replay/run/interrupt.h"
#include "replay/run/target.h"
#include "replay/schedule/source.h"
#include "report/campaign/summary.h"
#include "report/views/text.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::cli {
namespace {

struct RunFlags {
  CampaignFlags campaign;
  std::optional<std::string> from;
};

int run(const Invocation& invocation, const RunFlags& flags, const CLI::App& command) {
  if (invocation.program.empty())
    throw recorder::Error("run needs a program: reweave run [OPTIONS] -- PROGRAM [ARGS]");
  recorder::Launch launch{.command = invocation.program, .directory = std::filesystem::current_path()};
  std::optional<replay::Source> source;
  if (flags.from) source = replay::load_source(*flags.from, invocation.archive);
  replay::CampaignOptions options = campaign_options(
      invocation, flags.campaign, source ? source->recording.run.settings : replay::default_settings());
  replay::CommandOptions how{.serve_library = [&](const replay::Descriptor& socket) {
    return explore_bubbles(invocation, socket, command);
  }};
  if (source) {
    launch.test = source->recording.launch.test;
    options.start_time = options.start_time.value_or(source->recording.run.settings.start_time);
    how.input = source->recording.input;
    options.from = {std::move(*source)};
  }
  const replay::CampaignResult result = run_campaign(invocation, launch, std::move(options), how);
  const int code = print_result(invocation, result);
  invocation.junit->write_result(result, invocation.archive_to_name());
  return code;
}

/// It has no steps, so all that can be repeated is how it ends.
recorder::Recording replay_wrapper(const recorder::Recording& recorded, const recorder::Launch& launch) {
  const replay::CommandEnd end = replay::run_command(launch, {replay::default_settings().cpus},
                                                     [](const replay::Offer&) { return false; }, {});
  if (replay::interrupted()) throw replay::Interrupted();
  recorder::Recording replayed = replay::recording_of_wrapper(launch, end);
  replayed.id = recorded.id;
  if (replay::repeats(recorded.run.outcome, replayed.run.outcome)) return replayed;
  replay::add_note(replayed.run, NoteKind::cause,
                   replay::describe_divergence(recorded.run.outcome, replayed.run));
  replayed.run.outcome = {.ending = Ending::diverged, .tasks = 1};
  return replayed;
}

std::string replay_text(const recorder::Recording& recording, bool is_exact) {
  const Outcome& outcome = recording.run.outcome;
  const report::Style style = report::style_for(STDOUT_FILENO);
  const std::string verdict =
      paint(style, outcome.verdict() == Verdict::pass ? report::Colour::good : report::Colour::alarm,
            report::capitals(name_of(outcome.verdict())));
  const char* how =
      is_exact ? "replayed exactly,"
               : "an earlier release counted its steps otherwise, so it was followed as verify would:";
  return fmt::format("{} in {}: {} {}, trace hash {:016x}\n{}", verdict, report::subject_of(recording.launch),
                     outcome.ending == Ending::diverged ? "the replay stopped after" : how,
                     report::counted(outcome.steps, "step"), outcome.trace_hash,
                     report::explain(recording, style) + report::kept_folder_line(recording.run));
}

int replay(const Invocation& invocation, const std::string& argument) {
  const replay::Source source = replay::load_source(argument, invocation.archive);
  const recorder::Launch launch = replay::launch_for(source.recording, invocation.program);
  if (source.recording.origin.imported && invocation.program.empty()) announce_command(launch);
  replay::catch_interrupts();
  recorder::Recording replayed;
  if (source.recording.run.outcome.has(trait::kWrapper)) {
    replayed = replay_wrapper(source.recording, launch);
  } else {
    replay::with_recorded_program(source.recording, launch, [&](replay::Session& session) {
      recorder::Recording result = source.recording.run.settings.version < kFormatVersion
                                       ? replay::replay_or_follow(session, source)
                                       : replay::replay_exactly(session, source.recording, source.pinned);
      if (!result.run.outcome.has(trait::kWrapper)) replayed = result;
      return std::move(result.run);
    });
  }
  const bool is_exact = replayed.run.outcome.ending != Ending::diverged &&
                        replayed.run.outcome.trace_hash == source.recording.run.outcome.trace_hash;
  if (invocation.json) {
    report::Json json = report::to_json(replayed, report::Names(replayed.run.trace));
    json["runs"] = 1;
    json["exact"] = is_exact;
    if (!replayed.run.live.kept_folder.empty()) json["tmpdir"] = replayed.run.live.kept_folder;
    json["exhausted"] = false;
    json["level"] = replayed.run.outcome.has(trait::kInstrumented) ? "instrumented" : "plain";
    std::cout << report::json_text(json, 2) << '\n';
  } else {
    std::cout << replay_text(replayed, is_exact);
  }
  return report::exit_code_of(replayed.run.outcome.verdict());
}

}  // namespace

void add_run_commands(CLI::App& app, Invocation& invocation) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App& run_command = add_command(
      app, invocation, "run", "Search for a failing schedule: reweave run [OPTIONS] -- PROGRAM [ARGS]",
      [&app, &invocation, flags] { return run(invocation, *flags, *app.get_subcommand("run")); });
  add_campaign_flags(run_command, flags->campaign);
  run_command.add_option("--from", flags->from, "Run this schedule, and then permutations of it")
      ->type_name("ID|FILE");

  const auto argument = std::make_shared<std::string>();
  add_command(app, invocation, "replay",
              "Run exactly one schedule again: reweave replay ID|FILE [-- PROGRAM [ARGS]]",
              [&invocation, argument] { return replay(invocation, *argument); })
      .add_option("recording", *argument, "An ID, a recording's file or a schedule file")
      ->required()
      ->type_name("ID|FILE");
}

}  // namespace reweave::cli

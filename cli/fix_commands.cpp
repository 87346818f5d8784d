// The commands that take a recording back to the program: `debug` and `verify`.
#include <unistd.h>

#include <CLI/App.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/campaign_flags.h"
#include "cli/junit_file.h"
#include "cli/values.h"
#include "recorder/model/error.h"
#include "replay/commands/debugger.h"
#include "replay/commands/follow.h"
#include "replay/commands/verify.h"
#include "replay/run/target.h"
#include "report/campaign/summary.h"
#include "report/views/text.h"

namespace reweave::cli {
namespace {

struct VerifyFlags {
  std::string source;
  CampaignFlags campaign;
};

struct DebugFlags {
  std::string source;
  replay::DebugOptions options;
};

recorder::Launch launch_of(const Invocation& invocation, const recorder::Recording& recording) {
  recorder::Launch launch = replay::launch_for(recording, invocation.program);
  if (recording.origin.imported && invocation.program.empty()) announce_command(launch);
  return launch;
}

int verify(const Invocation& invocation, const VerifyFlags& flags) {
  const replay::Source source = replay::load_source(flags.source, invocation.archive);
  const recorder::Launch launch = launch_of(invocation, source.recording);
  replay::CampaignOptions options =
      campaign_options(invocation, flags.campaign, source.recording.run.settings);
  options.is_imported = source.recording.origin.imported && invocation.program.empty();
  replay::aim_at(options, source);
  const replay::CampaignResult result = run_campaign(
      invocation, launch, options, {.input = source.recording.input, .only_recorded_program = true});
  const report::Verification found = replay::verification_of(options, result);
  if (invocation.json) {
    report::Json json = report::summary_json(result);
    json.update({{"reproduced", found.reproduced},
                 {"switches", found.switches},
                 {"switches_reached", found.switches_reached},
                 {"nearby_runs", found.nearby_runs},
                 {"fresh_runs", found.fresh_runs}});
    std::cout << report::json_text(json, 2) << '\n';
  } else {
    std::cout << report::verification_text(found, source.recording, result);
    print_result(invocation, result);
  }
  invocation.junit->write_result(result, invocation.archive_to_name());
  return report::exit_code_of(result.verdict);
}

int debug(const Invocation& invocation, const DebugFlags& flags) {
  const replay::Source source = replay::load_source(flags.source, invocation.archive);
  if (source.recording.run.outcome.has(trait::kWrapper))
    throw recorder::Error("the wrapper itself ran natively, so it has no steps to debug");
  replay::DebugOptions options = flags.options;
  options.keep_output_clear = invocation.json;
  Verdict verdict{};
  int code = 0;
  replay::with_recorded_program(
      source.recording, launch_of(invocation, source.recording), [&](replay::Session& session) {
        recorder::Recording dry = replay::replay_or_follow(session, source);
        dry.run.live.kept_folder.clear();
        if (dry.run.outcome.has(trait::kWrapper)) return std::move(dry.run);
        verdict = dry.run.outcome.verdict();
        const bool diverged = dry.run.outcome.ending == Ending::diverged;
        if (diverged) std::cerr << report::explain(dry, report::style_for(STDERR_FILENO));
        code = diverged ? report::exit_code_of(verdict) : replay::debug(session.factory(), dry, options);
        return std::move(dry.run);
      });
  if (invocation.json) {
    std::cout << report::json_text({{"id", source.recording.id}, {"verdict", name_of(verdict)}}, 2) << '\n';
  }
  return code;
}

void add_source(CLI::App& command, std::string& source) {
  command.add_option("recording", source, "An ID, a recording's file or a schedule file")
      ->required()
      ->type_name("ID|FILE");
}

void add_verify(CLI::App& app, Invocation& invocation) {
  const auto flags = std::make_shared<VerifyFlags>();
  CLI::App& command = add_command(
      app, invocation, "verify",
      "After a code change, look for a recorded bug again: reweave verify ID|FILE -- PROGRAM [ARGS]",
      [&invocation, flags] { return verify(invocation, *flags); });
  add_source(command, flags->source);
  add_campaign_flags(command, flags->campaign);
}

void add_debug(CLI::App& app, Invocation& invocation) {
  const auto flags = std::make_shared<DebugFlags>();
  CLI::App& command =
      add_command(app, invocation, "debug", "Replay under gdb: reweave debug ID|FILE [-- PROGRAM [ARGS]]",
                  [&invocation, flags] { return debug(invocation, *flags); });
  add_source(command, flags->source);
  command
      .add_option_function<std::string>(
          "--at",
          [flags](const std::string& text) { flags->options.at = StepNumber{parse_count("--at", text, 1)}; },
          "Stop just before this step (default: at the failure)")
      ->type_name("STEP");
  command.add_option("--ex", flags->options.commands, "Give gdb this command after the first stop")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  command.add_flag("--batch", flags->options.batch, "Quit after the commands of --ex");
}

}  // namespace

void add_fix_commands(CLI::App& app, Invocation& invocation) {
  add_verify(app, invocation);
  add_debug(app, invocation);
}

}  // namespace reweave::cli

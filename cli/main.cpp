// Parses the command line, runs the chosen command, and turns every error into one line and exit code 2.
#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>

#include "cli/command.h"
#include "cli/help.h"
#include "cli/junit_file.h"
#include "replay/campaign/unstored_failure.h"
#include "replay/run/interrupt.h"
#include "report/wording/terminal.h"

namespace reweave::cli {
namespace {

constexpr int kWrongCall = 2;
constexpr int kInconclusive = 3;

int run_command(std::vector<std::string> words, JunitFile& junit) {
  if (words.size() > 1 && words.front() == "cc" && words[1] != "--help") {
    return compile({words.begin() + 1, words.end()});
  }
  Invocation invocation{.junit = &junit};
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    invocation.program.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  CLI::App app("Finds, records and replays the schedules under which a concurrent program fails.", "reweave");
  lay_out_help(app);
  app.set_version_flag("--version", "reweave " REWEAVE_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 pass, 1 bug found or reproduced, 2 wrong call or broken environment, 3 inconclusive.");
  add_suite_command(app, invocation);
  add_run_commands(app, invocation);
  add_fix_commands(app, invocation);
  add_report_commands(app, invocation);
  add_archive_commands(app, invocation);
  add_serve_command(app, invocation);
  app.add_subcommand("cc", "Compile and link an instrumented build: reweave cc COMPILER ARGS...")
      ->callback([&] { invocation.action = [] { return compile({}); }; });
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExtrasError& error) {
    throw recorder::Error(
        fmt::format("{} (a program and its arguments go after --; see --help)", error.what()));
  }
  if (invocation.action) return invocation.action();
  std::cerr << app.help();
  return kWrongCall;
}

}  // namespace
}  // namespace reweave::cli

int main(int count, char** arguments) {
  reweave::cli::JunitFile junit({arguments + 1, arguments + count});
  const auto complain = [&junit](std::string_view problem, int code = reweave::cli::kWrongCall) {
    junit.write_error(problem);
    std::cerr << "reweave: " << reweave::report::printable(problem) << '\n';
    return code;
  };
  std::signal(SIGXFSZ, SIG_IGN);  // A file that passes `ulimit -f` then gives an error that can be reported.
  try {
    const int code = reweave::cli::run_command({arguments + 1, arguments + count}, junit);
    return std::cout.flush() && std::fflush(stdout) == 0 ? code : complain("cannot write to standard output");
  } catch (const reweave::replay::Interrupted& interrupt) {
    return complain(interrupt.what(), reweave::cli::kInconclusive);
  } catch (const reweave::replay::UnstoredFailure& failure) {
    std::cerr << failure.report;
    return complain(failure.what());
  } catch (const std::exception& error) {
    return complain(error.what());
  }
}

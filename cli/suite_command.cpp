// `reweave suite`.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/campaign_flags.h"
#include "cli/junit_file.h"
#include "cli/serve.h"
#include "replay/commands/verify.h"
#include "replay/run/interrupt.h"
#include "replay/suite/listing.h"
#include "replay/suite/suite.h"
#include "report/suite/summary.h"
#include "report/wording/words.h"

namespace reweave::cli {
namespace {

using SuiteTests = std::vector<replay::SuiteTest>;

struct SuiteFlags {
  CampaignFlags campaign;
  std::optional<std::string> ctest;
  std::vector<std::string> selection;  ///< For `ctest`.
  std::optional<std::string> schedules;
  std::vector<std::string> from;
  bool lists = false;
  bool lists_for_cmake = false;
};

SuiteTests tests_to_run(const Invocation& invocation, const SuiteFlags& flags) {
  if (flags.ctest.has_value() != invocation.program.empty()) {
    throw recorder::Error(
        "suite needs either a test binary or a build folder: reweave suite [OPTIONS] -- TEST_BINARY [ARGS], "
        "or "
        "reweave suite [OPTIONS] --ctest BUILD_DIR");
  }
  if (flags.ctest) return replay::tests_of_ctest(*flags.ctest, flags.selection);
  if (!flags.selection.empty())
    throw recorder::Error(flags.selection.front() +
                          " needs --ctest; give a test binary its own filter, after its name");
  return replay::tests_of_binary(
      {.command = invocation.program, .directory = std::filesystem::current_path()});
}

/// `text` as a bracket argument, in which CMake gives no character a meaning.
std::string cmake_word(const std::string& text) {
  std::string equals = "=";
  while ((text + "]").find("]" + equals + "]") != std::string::npos) equals += '=';
  return fmt::format("[{0}[\n{1}]{0}]", equals, text);
}

/// Calls of the functions in cmake/ReweaveTests.cmake.
void print_for_cmake(const SuiteTests& tests, const std::vector<std::string>& strays,
                     const SuiteFlags& flags) {
  const auto pin_name = [&](const std::string& file) {
    return cmake_word(std::filesystem::path(file).lexically_relative(*flags.schedules));
  };
  if (const std::optional<Nanoseconds> time = flags.campaign.options.time)
    std::cout << fmt::format("set(campaign_seconds {})\n",
                             std::chrono::ceil<std::chrono::seconds>(*time).count());
  if (flags.campaign.runs) std::cout << "set(has_runs TRUE)\n";
  for (const replay::SuiteTest& test : tests) {
    std::string command;
    for (const std::string& word : test.launch.command) command += " " + cmake_word(word);
    const auto add = [&](const std::string& name, const std::string& pin) {
      std::cout << fmt::format("reweave_add_listed_test({} {} {} {})\n", name, test.is_disabled,
                               cmake_word(pin), cmake_word(command));
    };
    add(cmake_word(test.name), "");
    for (const std::string& file : test.pin_files) add(pin_name(file), file);
  }
  for (const std::string& file : strays)
    std::cout << fmt::format("reweave_add_stray_schedule({})\n", pin_name(file));
}

void print_listing(const Invocation& invocation, const SuiteTests& tests) {
  report::Json listing = report::Json::array();
  for (const replay::SuiteTest& test : tests) {
    listing.push_back({{"name", test.name},
                       {"command", test.launch.command},
                       {"directory", test.launch.directory},
                       {"disabled", test.is_disabled}});
    if (!invocation.json) std::cout << report::printable(test.name) << '\n';
  }
  if (invocation.json) std::cout << report::json_text({{"tests", listing}}, 2) << '\n';
}

void load_pins(const Invocation& invocation, const SuiteFlags& flags, SuiteTests& tests) {
  const auto add = [&](replay::SuiteTest& test, const replay::Source& source) -> replay::CampaignOptions& {
    replay::CampaignOptions& options =
        test.pins.emplace_back(campaign_options(invocation, flags.campaign, source.recording.run.settings));
    replay::aim_at(options, source);
    return options;
  };
  for (replay::SuiteTest& test : tests) {
    for (const std::string& file : test.pin_files) add(test, replay::load_source(file, invocation.archive));
  }
  for (const std::string& argument : flags.from) {
    const replay::Source source = replay::load_source(argument, invocation.archive);
    replay::SuiteTest* test = replay::test_of(tests, source.recording);
    if (test == nullptr)
      throw recorder::Error(fmt::format("--from {}: no test of the suite has its arguments", argument));
    add(*test, source);
  }
}

void show_suite_progress(const replay::SuiteProgress& progress) {
  std::cerr << fmt::format("\r\033[K{} of {} started, {} failing, {}, {:.0f} s", progress.started,
                           report::counted(progress.tests, "test"), progress.failing,
                           report::counted(progress.runs, "run"),
                           std::chrono::duration<double>(progress.elapsed).count());
}

report::SuiteResult explore_suite(const Invocation& invocation, const SuiteTests& tests,
                                  replay::CampaignOptions campaign, const CLI::App& command) {
  replay::SuiteOptions options{
      .campaign = std::move(campaign),
      .serve_library = [&](const replay::Descriptor& socket, const replay::CampaignOptions& slice) {
        return explore_bubbles(invocation, socket, command, &slice);
      }};
  // Tests that run side by side cannot share one input.
  close(STDIN_FILENO);
  replay::checked(open("/dev/null", O_RDONLY), "open /dev/null");
  const ProgressLine line;
  if (line.shown) options.on_progress = show_suite_progress;
  return replay::run_suite(tests, options);
}

int suite(const Invocation& invocation, SuiteFlags flags, const CLI::App& command) {
  replay::CampaignOptions options = campaign_options(invocation, flags.campaign);
  flags.campaign.seed = options.seed;
  replay::catch_interrupts();
  if (!flags.lists && !flags.lists_for_cmake)
    invocation.junit->begin(
        {.command = flags.ctest ? std::vector<std::string>{"ctest"} : invocation.program, .directory = "."});
  SuiteTests tests = tests_to_run(invocation, flags);
  const std::vector<std::string> strays =
      flags.schedules ? replay::add_pin_files(tests, *flags.schedules) : std::vector<std::string>();
  if (flags.lists_for_cmake || flags.lists) {
    flags.lists ? print_listing(invocation, tests) : print_for_cmake(tests, strays, flags);
    return 0;
  }
  // A filter leaves out tests on purpose. Without one, a test has been renamed and would lose its pin
  // unnoticed.
  for (const std::string& stray : strays) {
    if (flags.selection.empty() && invocation.program.size() <= 1)
      throw recorder::Error(stray + " is named after no test");
    std::cerr << "reweave: " << report::printable(stray) << " is named after none of the selected tests\n";
  }
  load_pins(invocation, flags, tests);
  const report::SuiteResult result = explore_suite(invocation, tests, std::move(options), command);
  const std::string archive = invocation.archive_to_name();
  std::cout << (invocation.json ? report::json_text(report::suite_json(result), 2) + "\n"
                                : report::suite_text(result, report::style_for(STDOUT_FILENO), archive));
  invocation.junit->write_result(result, archive);
  return report::exit_code_of(result);
}

}  // namespace

void add_suite_command(CLI::App& app, Invocation& invocation) {
  const auto flags = std::make_shared<SuiteFlags>();
  CLI::App& command = add_command(
      app, invocation, "suite",
      "Explore each test of a suite: reweave suite [OPTIONS] -- TEST_BINARY [ARGS], or --ctest BUILD_DIR",
      [&app, &invocation, flags] { return suite(invocation, *flags, *app.get_subcommand("suite")); });
  command.add_option("--ctest", flags->ctest, "Take the tests from CTest")->type_name("BUILD_DIR");
  const auto pass_on = [&](const std::string& letter, const std::string& name, const char* type,
                           const std::string& help) {
    command
        .add_option_function<std::vector<std::string>>(
            letter + "," + name,
            [flags, letter](const std::vector<std::string>& values) {
              for (const std::string& value : values)
                flags->selection.insert(flags->selection.end(), {letter, value});
            },
            "With --ctest: " + help)
        ->type_name(type)
        ->allow_extra_args(false);
  };
  pass_on("-R", "--tests-regex", "REGEX", "only the tests whose names match");
  pass_on("-E", "--exclude-regex", "REGEX", "leave out the tests whose names match");
  pass_on("-L", "--label-regex", "LABEL", "only the tests with a label that matches");
  pass_on("-C", "--build-config", "NAME", "the configuration, if the build has several");
  add_campaign_flags(command, flags->campaign);
  command.get_option("--runs")->description(
      "The most runs of each test (default: 1000, or no limit with --time)");
  command.get_option("--time")->description(
      "For the whole suite (default: a few runs of each test, and then a minute)");
  command
      .add_option("--schedules", flags->schedules,
                  "First try each NAME.schedule in this folder on the test NAME")
      ->type_name("DIR");
  command.add_option("--from", flags->from, "First try this schedule, and ones near it, on its test")
      ->type_name("ID|FILE")
      ->allow_extra_args(false);
  command.add_flag("--list", flags->lists, "Only print the tests' names; with --json, their commands too");
  command.add_flag("--list-for-cmake", flags->lists_for_cmake)->group("");
}

}  // namespace reweave::cli

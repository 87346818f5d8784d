// Types the commands of docs/tutorial.md, and compares what comes back with what the page shows.
#include <regex>

#include "tests/report/hunt.h"

namespace reweave::test {
namespace {

struct Exchange {
  std::string command;
  std::string typed_into_gdb;
  std::vector<std::string> shown;
};

std::vector<Exchange> exchanges_in(const std::string& page) {
  std::vector<Exchange> exchanges;
  std::istringstream lines(page);
  bool is_console = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_console = line == "```console";
    } else if (is_console && line.starts_with("$ ")) {
      exchanges.push_back({.command = line.substr(2)});
    } else if (is_console && line.starts_with("(gdb) ")) {
      exchanges.back().typed_into_gdb += line.substr(6) + "\n";
    } else if (is_console && line != "...") {
      exchanges.back().shown.push_back(line.substr(0, line.rfind(" ...")));
    }
  }
  return exchanges;
}

/// Which schedule the search comes upon first may change, and with it every number but those of lines.
std::string without_chance(const std::string& text) {
  static const std::regex kChance(
      "(\\.cpp:[0-9]+)|\\b[0-9a-f]{16}\\b|0x[0-9a-f]+|[0-9][0-9,.]*|preemptions?| +");
  return std::regex_replace(text, kChance, "$1");
}

using Tutorial = CliTest;

TEST_F(Tutorial, GoesFromTheFlakyProgramToAPinnedFix) {
  std::filesystem::create_directory_symlink(REWEAVE_SOURCE_DIR "/examples", folder().path() / "examples");
  const std::string page = read_file(REWEAVE_SOURCE_DIR "/docs/tutorial.md");
  const std::regex any_id("\\b[0-9a-f]{16}\\b");
  const std::regex one_schedules_own(" +([0-9]+ +[|*!]|step) .*|run main until .*");
  const std::string path =
      std::filesystem::path(REWEAVE_BINARY).parent_path().native() + ":" + std::getenv("PATH");
  std::string id;
  int status = 0;
  const std::vector<Exchange> exchanges = exchanges_in(page);
  ASSERT_GE(exchanges.size(), 10);
  for (const Exchange& exchange : exchanges) {
    const std::string command = std::regex_replace(exchange.command, any_id, id);
    const Result result =
        run_command({"sh", "-c", "exec 2>&1; (exit " + std::to_string(status) + "); " + command},
                    {.input = exchange.typed_into_gdb,
                     .environment = {{"PATH", path}},
                     .directory = folder().path(),
                     .timeout = std::chrono::seconds(150)});
    status = result.exit_code;
    SCOPED_TRACE(command + "\n" + result.out);
    if (exchange.shown.empty()) {
      EXPECT_EQ(status, 0);
    } else if (command == "echo $?") {
      EXPECT_EQ(result.out, exchange.shown.front() + "\n");
    }
    const std::string seen = without_chance(result.out);
    for (const std::string& line : exchange.shown) {
      if (std::regex_match(line, one_schedules_own)) continue;
      EXPECT_NE(seen.find(without_chance(line)), std::string::npos) << line;
    }
    if (std::smatch found; command.starts_with("reweave run") && std::regex_search(result.out, found, any_id))
      id = found.str();
  }
}

}  // namespace
}  // namespace reweave::test

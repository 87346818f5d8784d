// Runs lines of shell in an empty folder, with reweave and this area's programs on the PATH.
#pragma once

#include <cstdlib>

#include "tests/support/cli.h"

namespace reweave::test {

using ::testing::HasSubstr;
using ::testing::Not;

class ShellTest : public CliTest {
 protected:
  ShellTest() { std::filesystem::create_directory(folder() / "tmp"); }

  [[nodiscard]] Options surroundings() const {
    const std::string path = std::filesystem::path(REWEAVE_BINARY).parent_path().native() +
                             ":" REWEAVE_PROGRAMS_DIR "/command:" + std::getenv("PATH");
    return {.environment = {{"PATH", path}, {"TMPDIR", folder() / "tmp"}, {"REWEAVE_ARCHIVE", archive()}},
            .directory = folder().path()};
  }

  Result shell(const std::string& line) const { return run_command({"bash", "-c", line}, surroundings()); }

  /// `reweave run` with a small budget, and then `rest`.
  static std::string hunt_line(const std::string& rest) {
    return "reweave run --json --seed 1 --runs 60 " + rest;
  }
  Result hunt(const std::string& rest) const { return shell(hunt_line(rest)); }

  /// The ID of the failure that `hunt` finds.
  [[nodiscard]] std::string find_bug(const std::string& rest) const {
    const Result found = hunt(rest);
    EXPECT_EQ(found["verdict"], "failure") << found;
    return found["id"];
  }

  [[nodiscard]] bool exists(const std::string& name) const {
    return std::filesystem::exists(folder() / name);
  }
  [[nodiscard]] std::string contents(const std::string& name) const { return read_file(folder() / name); }
  void write(const std::string& name, const std::string& text) const { write_file(folder() / name, text); }

  /// Waits for a line in the file, and reads it as a process ID.
  [[nodiscard]] pid_t await_pid(const std::string& name) const {
    const bool is_there = eventually([&] { return exists(name) && contents(name).ends_with('\n'); });
    if (!is_there) throw std::runtime_error("nothing wrote " + name);
    return std::stoi(contents(name));
  }
};

}  // namespace reweave::test

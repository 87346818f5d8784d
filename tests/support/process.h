// Running other programs from a test.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace reweave::test {

struct Options {
  std::string input;
  /// After `input`, standard input is a pipe that stays open and silent. Then `input` is at most 64 KiB.
  bool keep_input_open = false;
  /// Added to the test's own, from which REWEAVE_ARCHIVE and Slurm's variables are removed.
  std::map<std::string, std::string> environment;
  std::filesystem::path directory;
  /// Only a guard against hanging: the process is killed, and the test fails.
  std::chrono::seconds timeout{50};
  /// Runs in the child, just before exec: for limits and privileges.
  std::function<void()> prepare;
};

struct Result {
  int exit_code = 0;  ///< As a shell gives it: 128 + the signal, if one ended the process.
  std::string out;
  std::string err;

  /// Standard output as one JSON value. Throws, quoting both streams, if it is not.
  [[nodiscard]] nlohmann::json json() const;
  /// A member of that value. Throws likewise if it is missing.
  nlohmann::json operator[](const std::string& key) const;
};

/// For `EXPECT_EQ(result.exit_code, 1) << result`.
std::ostream& operator<<(std::ostream& out, const Result& result);

/// A program running in a process group of its own, which the destructor kills.
class Process {
 public:
  /// The first word is looked up on PATH.
  explicit Process(const std::vector<std::string>& command, const Options& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const;
  /// What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  /// Signals the whole group, as Ctrl-C does.
  void signal_group(int signal) const;
  Result wait();

 private:
  std::string name_;
  std::chrono::seconds timeout_;
  pid_t pid_ = -1;
  bool reaped_ = false;
  int out_;
  int err_;
  int input_writer_ = -1;
};

Result run_command(const std::vector<std::string>& command, const Options& options = {});

/// Polls until `condition` holds. Returns false if it has not after 30 s.
bool eventually(const std::function<bool()>& condition);

}  // namespace reweave::test

// A stored run, as plain data. Only recorder/archive knows how it is laid out on disk.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/protocol/outcome.h"
#include "engine/protocol/restart.h"
#include "engine/protocol/settings.h"
#include "recorder/model/trace.h"

namespace reweave::recorder {

/// What every run reads from standard input.
struct Input {
  std::string bytes;
  bool ended = true;  ///< After the bytes: end of file, or open and silent.
  /// It was a pipe, whose reads are steps, although it ended. Input that stays open is always a pipe.
  bool is_pipe = false;
  /// So many more bytes followed, which the run did not read. A replay has zeros in their place.
  std::uint64_t unread = 0;
  bool operator==(const Input&) const = default;
};

/// What decides whether a test of CTest passes, besides its exit status. The patterns are for its output.
struct TestRules {
  bool will_fail = false;
  std::optional<int> skip_status;
  std::vector<std::string> pass_patterns;
  std::vector<std::string> fail_patterns;
  std::vector<std::string> skip_patterns;

  [[nodiscard]] bool can_fail_a_success() const {
    return will_fail || !pass_patterns.empty() || !fail_patterns.empty();
  }
  bool operator==(const TestRules&) const = default;
};

/// How to start the program. The environment is left out on purpose: archives get shared.
struct Launch {
  std::vector<std::string> command;
  std::string directory;
  /// Which call of reweave::explore to run: a test's name, or a call site and ordinal. Empty for a whole
  /// program.
  std::string test;
  /// If the command is a wrapper, such as a shell script: the path of the program under test.
  std::string wrapped;
  /// Tells which of a script's starts of that program is meant, without giving away its arguments. 0 for the
  /// first.
  std::uint64_t start = 0;
  bool wrapped_has_arguments = false;
  TestRules rules;
  bool operator==(const Launch&) const = default;
};

/// All that a run wrote, for a wrapper that is waiting for it.
struct Streams {
  std::string output;
  std::string error;  ///< Empty if the wrapper sends both to one place.
  bool is_first_run = false;
};

/// What is known of a run only while its program is at hand. It is never stored.
struct LiveRun {
  std::uint64_t input_read = 0;
  std::string kept_folder;  ///< Its TMPDIR, if that was set aside with files in it.
  std::shared_ptr<const Streams> streams;
  std::vector<ClockReading> clock_readings;  ///< See Lane::clock_readings.
  RunStart start = RunStart::fresh;

  bool operator==(const LiveRun&) const = default;
};

struct Run {
  Settings settings;
  Outcome outcome;
  Trace trace;
  std::string output;  ///< Standard output and error, interleaved. Any bytes.
  /// What the engine had learned before this run, such as which plain accesses are switch points. Sorted.
  std::vector<std::uint64_t> learned;
  LiveRun live;
  bool operator==(const Run&) const = default;
};

/// Where a recording came from.
struct Origin {
  std::uint64_t seed = 0;
  std::uint64_t run_number = 0;  ///< Within its campaign, from 1.
  Strategy strategy = Strategy::portfolio;
  std::string shrunk_from;  ///< The ID of the recording that this one was shrunk from, if any.
  bool confirmed = false;   ///< A fresh process repeated it.
  bool imported = false;    ///< It came from another archive or a file, so its command is someone else's.
  bool operator==(const Origin&) const = default;
};

struct Recording {
  std::string id;  ///< Set by the archive.
  std::chrono::sys_seconds created{};
  Launch launch;
  std::string build_id;  ///< Of the executable.
  Input input;
  Origin origin;
  /// Equal for failures that have the same cause: the source location, such as "shop.cpp:33". Empty on a
  /// pass.
  std::string cause;
  Run run;
  bool operator==(const Recording&) const = default;
};

/// What `list` filters by and earlier failures are found by: the test's name, or else the command.
inline std::string test_key(const Launch& launch) {
  if (!launch.test.empty()) return launch.test;
  std::string key;
  for (const std::string& word : launch.command) key += (key.empty() ? "" : " ") + word;
  return key;
}

}  // namespace reweave::recorder

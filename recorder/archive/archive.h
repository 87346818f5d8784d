// A folder of recordings, in LMDB. Many processes may use one archive at once.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "recorder/model/recording.h"

namespace reweave::recorder {

/// What can be listed without reading a trace.
struct Summary {
  std::string id;
  std::chrono::sys_seconds created{};
  std::string test;
  std::string cause;
  Outcome outcome;
  Origin origin;
};

struct Filter {
  std::optional<std::string> test;  ///< The whole of a test_key.
  bool failures_only = false;
  std::optional<std::string> test_contains;
  std::optional<Verdict> verdict;
  std::optional<std::chrono::sys_seconds> since;   ///< Inclusive.
  std::optional<std::chrono::sys_seconds> before;  ///< Exclusive.
};

struct CheckResult {
  std::size_t intact = 0;
  std::vector<std::string> problems;  ///< One line each.
};

/// What `prune` keeps.
struct Retention {
  std::optional<std::chrono::sys_seconds> since;
  /// Failures are kept before passes, each from the newest on, passing over any that does not fit.
  std::optional<std::uint64_t> max_bytes;
};

struct PruneResult {
  std::vector<std::string> removed;
  std::size_t kept = 0;
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;
  /// False if another process had the archive open. The file then keeps its length.
  bool compacted = true;
};

/// Every method throws Error. One thread uses it at a time.
/// Open a folder at most once at a time in a process, and never use it after fork.
class Archive {
 public:
  enum class Mode : std::uint8_t { read, write };

  /// Mode::write creates the archive if need be. Under Mode::read a missing archive is an empty one.
  Archive(const std::filesystem::path& folder, Mode mode);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  /// Sets each recording's ID, and returns once all of them are on disk. The same run of the same program
  /// gets the same ID, and is kept once: the new copy replaces the old one unless it is imported, or only the
  /// old one is confirmed. Returns how many IDs were new. Each call waits for the disk, so batch them.
  std::size_t store(std::span<Recording> recordings);

  /// `id` may be abbreviated.
  [[nodiscard]] Recording load(std::string_view id) const;

  /// Oldest first.
  [[nodiscard]] std::vector<Summary> list(const Filter& filter = {}) const;

  /// In the order of storing. Unlike `list`, it gets past damaged recordings, and includes them.
  [[nodiscard]] std::vector<std::string> ids() const;

  /// Reads every recording whole, and compares the tables with each other.
  [[nodiscard]] CheckResult check() const;

  /// Removes all of them, damaged or not, or else none. Returns their full IDs, once their bytes are
  /// erased from the file.
  std::vector<std::string> remove(std::span<const std::string> ids);

  /// Removes and erases likewise, and shrinks the file. Removes nothing if no recording fits `max_bytes`.
  PruneResult prune(const Retention& retention);
  /// What `prune` would do if it had the archive to itself. Changes nothing.
  PruneResult plan_prune(const Retention& retention);

  /// Whether `folder` holds an archive's file, sound or not.
  static bool exists(const std::filesystem::path& folder);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reweave::recorder

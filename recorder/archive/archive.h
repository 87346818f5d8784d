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
};

/// Every method throws Error. Open a folder at most once at a time in a process, and never use it after fork.
class Archive {
 public:
  enum class Mode : std::uint8_t { read, write };

  /// Mode::write creates the archive if need be. Under Mode::read a missing archive is an empty one.
  Archive(const std::filesystem::path& folder, Mode mode);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  /// Sets each recording's ID, and returns once all of them are on disk. The same run of the same program
  /// gets the same ID, and is kept once.
  void store(std::span<Recording> recordings);

  /// `id` may be abbreviated.
  [[nodiscard]] Recording load(std::string_view id) const;

  /// Oldest first.
  [[nodiscard]] std::vector<Summary> list(const Filter& filter = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reweave::recorder

// Bringing recordings in from elsewhere, and telling which of them show the same bug.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "recorder/archive/archive.h"

namespace reweave::recorder {

/// Adds recordings to an archive, marked as imported. It runs nothing, and changes no source.
/// The archive is not opened, or created, until there is something to store.
class Merger {
 public:
  explicit Merger(std::filesystem::path archive) : folder_(std::move(archive)) {}

  /// `source` is an archive's folder or a recording file. What is sound in it is taken, and what is wrong
  /// with the rest goes to `problems`. Throws Error only if our own archive fails.
  void add_source(const std::filesystem::path& source);
  void add(Recording recording);
  void add_problem(std::string problem) { problems_.push_back(std::move(problem)); }

  /// Returns once everything is on disk.
  void flush();

  /// Of every recording that was taken, whether or not the archive already had it.
  [[nodiscard]] const std::vector<std::string>& ids() const { return ids_; }
  [[nodiscard]] std::size_t added() const { return added_; }
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

 private:
  void add_archive(const std::filesystem::path& source);

  std::filesystem::path folder_;
  std::vector<Recording> batch_;
  std::uint64_t batch_bytes_ = 0;
  bool storing_ = false;  ///< Still set if `flush` has thrown.
  std::vector<std::string> ids_;
  std::size_t added_ = 0;
  std::vector<std::string> problems_;
};

/// Failures of one test with one verdict and one cause.
struct FailureGroup {
  /// The one to look at: confirmed if any is, then with the fewest preemptions and steps.
  Summary simplest;
  std::vector<std::string> ids;
};

/// In the order of their first recordings. Passes are left out.
std::vector<FailureGroup> group_failures(std::span<const Summary> summaries);

}  // namespace reweave::recorder

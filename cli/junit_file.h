// The file of --junit. A CI server must never read an earlier run's, so it holds an error until there is a
// result.
#pragma once

#include <string>
#include <vector>

#include "replay/campaign/campaign.h"
#include "report/suite/result.h"

namespace reweave::cli {

class JunitFile {
 public:
  /// Finds --junit among the words of a command line, which need not make sense otherwise.
  explicit JunitFile(std::vector<std::string> words);

  /// The file must not be one that these words name.
  void protect(const std::vector<std::string>& words);

  /// Call before starting the program. Throws recorder::Error if the file may not be written.
  void begin(const recorder::Launch& launch);
  void write_result(const replay::CampaignResult& result, std::string_view archive);
  void write_result(const report::SuiteResult& result, std::string_view archive);
  /// Never throws.
  void write_error(std::string_view problem);

 private:
  std::string path_;
  std::vector<std::string> inputs_;
  std::string test_ = "reweave";
};

/// A test that writes JUnit XML itself, as GoogleTest can, does not get that far in a run that crashes or
/// deadlocks. Puts the result in place of what a passing run wrote, and takes those files off the list of
/// stale ones.
void correct_test_reports(replay::CampaignResult& result, std::string_view archive);

}  // namespace reweave::cli

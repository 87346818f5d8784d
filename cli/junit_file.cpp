#include "cli/junit_file.h"

#include <algorithm>

#include "recorder/archive/file.h"
#include "report/campaign/summary.h"
#include "report/suite/summary.h"
#include "report/views/junit.h"

namespace reweave::cli {
namespace {

std::string xml_of(const replay::CampaignResult& result, const std::string& name, std::string_view archive) {
  report::TestResult test{.name = name, .runs = result.runs, .elapsed = result.elapsed};
  for (const replay::Finding& finding : result.findings) test.failures.push_back(&finding.recording);
  if (test.failures.empty() && result.verdict != Verdict::pass)
    test.error = report::summary_text(result, report::kLogStyle, archive);
  return report::junit_xml({&test, 1}, archive);
}

}  // namespace

JunitFile::JunitFile(std::vector<std::string> words) : inputs_(std::move(words)) {
  constexpr std::string_view kFlag = "--junit";
  if (inputs_.empty() ||
      (inputs_.front() != "run" && inputs_.front() != "verify" && inputs_.front() != "suite"))
    return;
  for (auto word = inputs_.begin(); word != inputs_.end() && *word != "--"; ++word) {
    if (*word == kFlag && word + 1 != inputs_.end() && word[1] != "--") path_ = std::exchange(*++word, {});
    if (word->starts_with(std::string(kFlag) + "="))
      path_ = std::exchange(*word, {}).substr(kFlag.size() + 1);
  }
}

void JunitFile::protect(const std::vector<std::string>& words) {
  inputs_.insert(inputs_.end(), words.begin(), words.end());
}

void JunitFile::begin(const recorder::Launch& launch) {
  test_ = recorder::test_key(launch);
  if (path_.empty()) return;
  for (const std::string& word : launch.command)
    protect({word, std::filesystem::path(launch.directory) / word});
  recorder::check_overwrite(path_, inputs_);
  const report::TestResult test{.name = test_, .error = "reweave was stopped before it had a result"};
  if (!recorder::is_stream(path_)) recorder::write_file(path_, report::junit_xml({&test, 1}));
}

void JunitFile::write_result(const replay::CampaignResult& result, std::string_view archive) {
  if (path_.empty()) return;
  const recorder::Recording* recording = result.recording();
  recorder::write_file(
      path_, xml_of(result, recording != nullptr ? recorder::test_key(recording->launch) : test_, archive));
}

void JunitFile::write_result(const report::SuiteResult& result, std::string_view archive) {
  if (!path_.empty()) recorder::write_file(path_, report::suite_junit(result, archive));
}

void JunitFile::write_error(std::string_view problem) {
  if (path_.empty()) return;
  try {
    recorder::check_overwrite(path_, inputs_);
    const report::TestResult test{.name = test_, .error = std::string(problem)};
    recorder::write_file(path_, report::junit_xml({&test, 1}));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first problem is the one to report.
  }
}

void correct_test_reports(replay::CampaignResult& result, std::string_view archive) {
  std::erase_if(result.stale_files, [&](const std::string& file) {
    if (!report::is_junit_file(file)) return false;
    recorder::write_file(file, xml_of(result, recorder::test_key(result.recording()->launch), archive));
    return true;
  });
}

}  // namespace reweave::cli

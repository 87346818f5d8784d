#include "report/suite/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/analysis/explanation.h"
#include "report/campaign/summary.h"
#include "report/views/junit.h"
#include "report/wording/sentences.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

/// A longer name pushes the rest of its own row aside, rather than the whole table.
constexpr std::size_t kWidestName = 60;
constexpr std::size_t kLongestCause = 120;

/// Null unless a failure, or a run without an answer, is what the status rests on.
const recorder::Recording* failure_of(const TestOutcome& test) {
  return test.campaign && !test.campaign->findings.empty() ? &test.campaign->findings.front().recording
                                                           : nullptr;
}

std::string why_no_answer(const TestOutcome& test) {
  if (const recorder::Recording* recording = failure_of(test)) {
    const Explanation explanation = explanation_of(recording->run, Names(recording->run.trace));
    const bool has_cause =
        !explanation.findings.empty() && recording->run.outcome.ending != Ending::left_over;
    return has_cause ? explanation.findings.front().text : explanation.summary;
  }
  return test.campaign->remarks.empty() ? "not all was explored" : sentence_of(test.campaign->remarks.back());
}

std::string reason_of(const TestOutcome& test) {
  switch (test.reason) {
    case Reason::none:
      return test.was_kept_apart ? "it failed only beside a test with the same files or ports" : "";
    case Reason::nothing_to_explore:
      return "nothing to explore: it never had two tasks";
    case Reason::fixture:
      return "a fixture: it ran once, natively";
    case Reason::fixture_failed:
      return "a fixture: it ran once, natively, and failed";
    case Reason::fixture_unused:
      return "a fixture that no test got to use";
    case Reason::needs_fixture:
      return fmt::format("not run, since the fixture {} failed", test.detail);
    case Reason::disabled:
      return "disabled";
    case Reason::skipped_itself:
      return "it skipped itself";
    case Reason::always_fails:
      return "it fails under every schedule tried, and natively";
    case Reason::passes_natively:
      return "it fails under every schedule tried, yet passes natively: this is probably reweave's fault";
    case Reason::sometimes_passes_natively:
      return "it fails under every schedule tried, and in some native launches";
    case Reason::cannot_run:
      return test.detail;
    case Reason::no_answer:
      return why_no_answer(test);
    case Reason::not_started:
      return "the time ran out before it was started";
    case Reason::out_of_time:
      return "the time ran out before a run could be judged";
    case Reason::not_compared:
      return "every run failed, but the time ran out before it could be called broken or suspect";
    case Reason::not_alone:
      return fmt::format("it failed beside {}, and the time ran out before it could run alone", test.detail);
    case Reason::left_over:
      return "it passed at first and now always fails, so a run has probably left a file in its way";
    case Reason::script_with_rules:
      return "a program of this script failed, which its CTest properties may expect";
    case Reason::interrupted:
      return "interrupted";
  }
  return {};
}

/// Null if the test has not been run.
std::optional<Verdict> verdict_of_test(const TestOutcome& test) {
  if (const recorder::Recording* failure = failure_of(test)) return failure->run.outcome.verdict();
  if (test.status == Status::broken) return Verdict::failure;
  if (test.status == Status::inconclusive) return Verdict::inconclusive;
  return test.runs != 0 ? std::optional(Verdict::pass) : std::nullopt;
}

std::string cause_column(const TestOutcome& test, std::string_view archive) {
  const recorder::Recording* failure = failure_of(test);
  const std::string reason = reason_of(test);
  std::string text = clipped(reason.substr(0, reason.find('\n')), 2 * kLongestCause);
  if (failure == nullptr) return text;
  const Verdict verdict = failure->run.outcome.verdict();
  if (test.status != Status::inconclusive) {
    text = clipped(failure->cause, kLongestCause);
    if (verdict != Verdict::failure) text = fmt::format("{} at {}", name_of(verdict), text);
    if (const std::size_t more = test.campaign->findings.size() - 1; more != 0)
      text += fmt::format(" and {} more", more);
  }
  return fmt::format("{}  reweave replay {}{}", text, failure->id,
                     archive.empty() ? "" : " --archive " + printable(shell_word(archive)));
}

Colour colour_of(Status status) {
  if (status == Status::skipped) return Colour::faint;
  return status == Status::pass ? Colour::good : Colour::alarm;
}

std::string table_of(const std::vector<const TestOutcome*>& tests, const Style& style,
                     std::string_view archive) {
  std::size_t status_width = std::string_view("status").size();
  std::size_t name_width = std::string_view("test").size();
  for (const TestOutcome* test : tests) {
    status_width = std::max(status_width, name_of(test->status).size());
    if (const std::size_t width = length_of(printable(test->name)); width <= kWidestName)
      name_width = std::max(name_width, width);
  }
  std::string text =
      paint(style, Colour::faint,
            fmt::format("{:<{}}  {:<{}}  {:>8}  cause", "status", status_width, "test", name_width, "runs")) +
      "\n";
  for (const TestOutcome* test : tests) {
    std::string row = fmt::format(
        "{}  {:<{}}  {:>8}  {}",
        paint(style, colour_of(test->status), fmt::format("{:<{}}", name_of(test->status), status_width)),
        printable(test->name), name_width, test->runs, cause_column(*test, archive));
    text += row.erase(row.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

/// Empty if the table says it all.
std::string report_of(const TestOutcome& test, const Style& style, std::string_view archive) {
  std::string body;
  if (test.reason == Reason::fixture_failed) {
    for (const std::string& line : printable_lines(test.detail)) body += "  " + line + "\n";
  } else if (test.campaign && (failure_of(test) != nullptr || !test.campaign->races.empty())) {
    body = summary_text(*test.campaign, style, archive);
  }
  if (body.empty()) return body;
  const std::string reason = test.reason == Reason::no_answer ? "" : reason_of(test);
  return fmt::format("{} {}{}\n{}",
                     paint(style, colour_of(test.status), fmt::format("[{}]", name_of(test.status))),
                     paint(style, Colour::strong, printable(test.name)),
                     reason.empty() ? "" : ": " + printable(reason), body);
}

std::size_t count_of(const SuiteResult& result, Status status) {
  return static_cast<std::size_t>(std::ranges::count(result.tests, status, &TestOutcome::status));
}

std::string totals_of(const SuiteResult& result) {
  std::vector<std::string> counts;
  for (std::size_t index = 0; index < kStatusNames.size(); ++index) {
    if (const std::size_t count = count_of(result, static_cast<Status>(index)); count != 0)
      counts.push_back(fmt::format("{} {}", count, kStatusNames.at(index)));
  }
  std::uint64_t runs = 0;
  for (const TestOutcome& test : result.tests) runs += test.runs;
  std::string text = fmt::format("{}: {}. {} in {:.1f} s (seed {}).\n", counted(result.tests.size(), "test"),
                                 fmt::join(counts, ", "), counted(runs, "run"),
                                 std::chrono::duration<double>(result.elapsed).count(), result.seed);
  const auto unfinished =
      static_cast<std::uint64_t>(std::ranges::count_if(result.tests, [](const TestOutcome& test) {
        return test.status == Status::pass && test.still_finding;
      }));
  if (unfinished != 0)
    text +=
        fmt::format("New orders of operations were still turning up in {}: a longer --time may find more.\n",
                    counted(unfinished, "test"));
  return text;
}

Json test_json(const TestOutcome& test) {
  const std::optional<Verdict> verdict = verdict_of_test(test);
  const recorder::Recording* recording = test.campaign ? test.campaign->recording() : nullptr;
  const recorder::Recording* failure = failure_of(test);
  Json json = {{"name", test.name},
               {"status", name_of(test.status)},
               {"verdict", verdict ? Json(name_of(*verdict)) : Json()},
               {"cause", failure != nullptr ? failure->cause : ""},
               {"id", recording != nullptr && !recording->id.empty() ? Json(recording->id) : Json()},
               {"runs", test.runs},
               {"reason", reason_of(test)},
               {"tasks", test.most_tasks},
               {"still_finding", test.still_finding},
               {"seconds", std::chrono::duration<double>(test.elapsed).count()},
               {"command", test.launch.command},
               {"directory", test.launch.directory}};
  if (failure != nullptr) json["report"] = summary_json(*test.campaign);
  return json;
}

}  // namespace

std::string suite_text(const SuiteResult& result, const Style& style, std::string_view archive) {
  std::vector<const TestOutcome*> tests;
  tests.reserve(result.tests.size());
  for (const TestOutcome& test : result.tests) tests.push_back(&test);
  std::ranges::stable_sort(tests, {}, &TestOutcome::status);
  std::string text = table_of(tests, style, archive);
  for (const TestOutcome* test : tests) {
    if (const std::string report = report_of(*test, style, archive); !report.empty()) text += "\n" + report;
  }
  return text + "\n" + totals_of(result);
}

Json suite_json(const SuiteResult& result) {
  Json json = {{"tests", Json::array()},
               {"counts", Json::object()},
               {"seed", result.seed},
               {"seconds", std::chrono::duration<double>(result.elapsed).count()},
               {"interrupted", result.interrupted}};
  for (const TestOutcome& test : result.tests) json["tests"].push_back(test_json(test));
  for (std::size_t index = 0; index < kStatusNames.size(); ++index)
    json["counts"][std::string(kStatusNames.at(index))] = count_of(result, static_cast<Status>(index));
  return json;
}

std::string suite_junit(const SuiteResult& result, std::string_view archive) {
  std::vector<TestResult> cases;
  for (const TestOutcome& test : result.tests) {
    TestResult& added =
        cases.emplace_back(TestResult{.name = test.name, .runs = test.runs, .elapsed = test.elapsed});
    const std::string reason = reason_of(test);
    added.status = std::string(name_of(test.status)) + (reason.empty() ? "" : ": " + reason);
    added.is_skipped = test.status == Status::skipped;
    if (test.status == Status::suspect || test.status == Status::inconclusive) {
      added.error = added.status + "\n" + report_of(test, kLogStyle, archive);
    } else if (test.reason == Reason::fixture_failed) {
      added.unrecorded_failure = added.status + "\n" + test.detail;
    } else if (test.campaign) {
      for (const Finding& finding : test.campaign->findings) added.failures.push_back(&finding.recording);
    }
  }
  return junit_xml(cases, archive);
}

int exit_code_of(const SuiteResult& result) {
  if (count_of(result, Status::flaky) + count_of(result, Status::broken) != 0)
    return exit_code_of(Verdict::failure);
  const bool is_open = count_of(result, Status::suspect) + count_of(result, Status::inconclusive) != 0;
  return exit_code_of(is_open ? Verdict::inconclusive : Verdict::pass);
}

}  // namespace reweave::report

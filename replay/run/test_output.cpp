#include "replay/run/test_output.h"

#include <algorithm>
#include <vector>

#include "engine/protocol/assertion_line.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMostMessageLines = 12;
constexpr std::size_t kMostMessageLineLength = 400;
/// A summary lies within this much of the output's end.
constexpr std::size_t kSummaryBytes = 1 << 14;

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

struct Report {
  FailedAssertion assertion;
  bool was_expected = false;
};

/// Boost.Test reads which signal it was from a stack frame that has gone, so what it says of that may be
/// wrong.
bool is_about_signal(const FailedAssertion& report) {
  const std::string& message = report.message;
  const bool by_boost = report.place.empty() &&
                        (message.starts_with("signal: ") || message.starts_with("memory access violation") ||
                         message.starts_with("unrecognized signal"));
  return by_boost || message.starts_with("test case CRASHED") ||
         has_part(message, "due to a fatal error condition");
}

void add_message_line(std::string& message, std::string_view line) {
  if (line.empty()) return;
  if (!message.empty()) message += '\n';
  // These two would be taken for the structure of a message's arguments.
  for (const char letter : line.substr(0, kMostMessageLineLength))
    message += letter == '\0' || letter == '\1' ? '?' : letter;
}

/// `rest` follows the line that was matched.
FailedAssertion assertion_from(const AssertionLine& first, std::string_view rest) {
  FailedAssertion found;
  if (!first.file.empty()) {
    add_message_line(found.place, first.file.substr(first.file.rfind('/') + 1));
    found.place.append(":").append(first.line);
  }
  add_message_line(found.message, first.message);
  // A message that starts on the first line goes on only in indented ones.
  const bool needs_indent = !first.message.empty();
  AssertionMatcher matcher;
  for (std::size_t count = 0; count < kMostMessageLines; ++count) {
    const std::string_view line = matcher.plain(take_line(rest));
    const bool goes_on = !needs_indent || line.starts_with(' ') || line.starts_with("Failure occurred in");
    if (line.empty() || !goes_on || line.starts_with("[  FAILED  ]") || matcher.match(line)) break;
    add_message_line(found.message, line);
  }
  return found;
}

/// Returns the first report for which `is_wanted` holds.
std::optional<Report> find_report(std::string_view output, const auto& is_wanted) {
  AssertionMatcher matcher;
  for (std::string_view rest = output; !rest.empty();) {
    const std::size_t offset = output.size() - rest.size();
    const std::optional<AssertionLine> line = matcher.match(matcher.plain(take_line(rest)));
    if (!line) continue;
    Report report{assertion_from(*line, rest)};
    report.assertion.offset = offset;
    // doctest says so at the end of the test, before the rule that starts the next.
    const std::string_view ahead = rest.substr(0, kSummaryBytes);
    report.was_expected = has_part(ahead.substr(0, ahead.find("\n=====")), "so marking it as not failed");
    if (is_wanted(report)) return report;
  }
  return std::nullopt;
}

/// The last lines of the output without colours, the last first, and with each run of spaces as one.
std::vector<std::string> last_lines(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), kSummaryBytes));
  std::vector<std::string> lines;
  for (AssertionMatcher matcher; !output.empty();) {
    std::string line(matcher.plain(take_line(output)));
    line.erase(
        std::ranges::unique(line, [](char one, char other) { return one == ' ' && other == ' '; }).begin(),
        line.end());
    if (!line.empty()) lines.push_back(std::move(line));
  }
  std::ranges::reverse(lines);
  return lines;
}

/// What follows `start` in the last line that has it. Empty if there is none.
std::string_view after_last(const std::vector<std::string>& lines, std::string_view start) {
  const auto line =
      std::ranges::find_if(lines, [&](const std::string& text) { return text.starts_with(start); });
  return line == lines.end() ? "" : std::string_view(*line).substr(start.size());
}

}  // namespace

std::optional<FailedAssertion> first_failed_assertion(std::string_view output) {
  std::optional<Report> found = find_report(output, [](const Report& report) {
    return !is_about_signal(report.assertion) && !report.was_expected;
  });
  return found ? std::optional(std::move(found->assertion)) : std::nullopt;
}

bool reports_caught_signal(std::string_view output) {
  return find_report(output, [](const Report& report) { return is_about_signal(report.assertion); })
      .has_value();
}

bool ran_no_test(std::string_view output) {
  const std::vector<std::string> lines = last_lines(output);
  const std::string_view boost = after_last(lines, "Test setup error: ");
  return after_last(lines, "[==========] ").starts_with("0 tests from 0 test") ||
         (!lines.empty() && lines.front() == "No tests ran") ||
         after_last(lines, "[doctest] test cases: ").starts_with("0 |") ||
         boost.starts_with("no test cases matching filter") || boost.starts_with("test tree is empty");
}

bool skipped_every_test(std::string_view output) {
  if (!has_part(output, "SKIPPED") && !has_part(output, "skipped")) return false;
  const std::vector<std::string> lines = last_lines(output);
  if (after_last(lines, "[ PASSED ] ").starts_with("0 tests"))
    return !after_last(lines, "[ SKIPPED ] ").empty() && after_last(lines, "[ FAILED ] ").empty();
  if (const std::string_view counts = after_last(lines, "test cases: "); !counts.empty())  // Catch2
    return counts.ends_with("skipped") && std::ranges::count(counts, '|') == 1;
  const auto counts_cases = [&](std::string_view as) {
    return std::ranges::any_of(lines, [&](const std::string& line) {
      return has_part(line, " test case") && has_part(line, " out of ") && has_part(line, as);
    });
  };
  return has_part(after_last(lines, "Test module "), "has passed") && counts_cases("skipped") &&
         !counts_cases("passed");
}

}  // namespace reweave::replay

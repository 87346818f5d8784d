#include "report/views/junit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "report/views/text.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

void set(pugi::xml_node node, const char* name, std::string_view text) {
  // XML has no way to write control characters or invalid UTF-8.
  node.append_attribute(name) = printable(text).c_str();
}

/// Returns the name of the element that gives the case's problem, or "" if it passed.
std::string_view add_case(pugi::xml_node suite, const TestResult& result, std::string_view archive) {
  pugi::xml_node node = suite.append_child("testcase");
  set(node, "classname", "reweave");
  set(node, "name", result.name);
  set(node, "time", fmt::format("{:.3f}", result.elapsed.count()));

  const std::string& problem_text = result.error.empty() ? result.unrecorded_failure : result.error;
  const char* element = result.error.empty() ? "" : "error";
  if (!result.unrecorded_failure.empty()) element = "failure";
  if (!result.failures.empty()) {
    const recorder::Recording& first = *result.failures.front();
    const Verdict verdict = first.run.outcome.verdict();
    element = verdict == Verdict::inconclusive ? "error" : "failure";
    pugi::xml_node problem = node.append_child(element);
    set(problem, "type", name_of(verdict));
    set(problem, "message",
        fmt::format("{}{}{}", name_of(verdict), first.cause.empty() ? "" : ": ", first.cause));
    std::string text;
    for (const recorder::Recording* recording : result.failures) text += show(*recording, kLogStyle, archive);
    problem.text() = text.c_str();
  } else if (!problem_text.empty()) {
    pugi::xml_node problem = node.append_child(element);
    set(problem, "type", name_of(result.error.empty() ? Verdict::failure : Verdict::inconclusive));
    set(problem, "message", problem_text.substr(0, problem_text.find('\n')));
    problem.text() = fmt::format("{}", fmt::join(printable_lines(problem_text), "\n")).c_str();
  } else if (result.is_skipped) {
    element = "skipped";
    set(node.append_child(element), "message", result.status);
  }
  node.append_child("system-out").text() =
      (counted(result.runs, "run") + (result.status.empty() ? "" : ", " + printable(result.status))).c_str();
  return element;
}

}  // namespace

std::string junit_xml(std::span<const TestResult> results, std::string_view archive) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  std::vector<std::string_view> problems;
  std::chrono::duration<double> elapsed{};
  for (const TestResult& result : results) {
    problems.push_back(add_case(suite, result, archive));
    elapsed += result.elapsed;
  }
  set(suite, "name", "reweave");
  set(suite, "tests", std::to_string(results.size()));
  set(suite, "failures", std::to_string(std::ranges::count(problems, "failure")));
  set(suite, "errors", std::to_string(std::ranges::count(problems, "error")));
  set(suite, "skipped", std::to_string(std::ranges::count(problems, "skipped")));
  set(suite, "time", fmt::format("{:.3f}", elapsed.count()));
  std::ostringstream out;
  document.save(out, "  ");
  return std::move(out).str();
}

bool is_junit_file(const std::string& path) {
  pugi::xml_document document;
  return document.load_file(path.c_str()) &&
         std::string_view(document.document_element().name()).starts_with("testsuite");
}

}  // namespace reweave::report

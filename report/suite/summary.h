// A suite's result as text, JSON and JUnit XML. `archive` is as for show().
#pragma once

#include "report/suite/result.h"
#include "report/views/json.h"
#include "report/wording/terminal.h"

namespace reweave::report {

/// A table with the failures first, then their reports, and a line of totals.
std::string suite_text(const SuiteResult& result, const Style& style, std::string_view archive);

Json suite_json(const SuiteResult& result);

std::string suite_junit(const SuiteResult& result, std::string_view archive);

/// 1 if a test is flaky or broken, else 3 if one is suspect or inconclusive.
int exit_code_of(const SuiteResult& result);

}  // namespace reweave::report

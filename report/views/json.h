// The report and the steps as JSON. docs/reports.md lists the keys.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <ostream>
#include <string>

#include "recorder/model/recording.h"
#include "report/analysis/names.h"
#include "report/views/steps.h"

namespace reweave::report {

using Json = nlohmann::ordered_json;

Json to_json(const Backtrace& backtrace);

/// The recording's ID, verdict and counts, and its explanation.
Json to_json(const recorder::Recording& recording, const Names& names);

/// Bytes that are not UTF-8 become U+FFFD. An `indent` below 0 gives one line.
std::string json_text(const Json& value, int indent = -1);

void write_report_json(std::ostream& out, const recorder::Recording& recording);

/// An array with one object for each moment.
void write_steps_json(std::ostream& out, const Names& names, const StepFilter& filter);

}  // namespace reweave::report

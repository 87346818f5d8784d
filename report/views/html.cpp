#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "report/analysis/timeline.h"
#include "report/page.h"
#include "report/views/json.h"
#include "report/views/timeline_files.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

/// Long tables are flat arrays of numbers, which a browser parses many times faster than objects.
/// report/page/model.js reads them.
Json to_json(const Timeline& timeline, const Names& names) {
  Json stacks = Json::array();
  Json captions = Json::array();
  std::map<const Backtrace*, std::size_t> stack_numbers;
  for (const Timeline::Caption& caption : timeline.captions) {
    const auto [entry, is_new] = stack_numbers.try_emplace(caption.backtrace, stacks.size());
    if (is_new) stacks.push_back(report::to_json(*caption.backtrace));
    captions.push_back({{"text", caption.text}, {"stack", entry->second}});
  }
  std::vector<std::uint64_t> steps;
  for (const Timeline::Step& step : timeline.steps) {
    steps.insert(steps.end(), {raw(step.task), step.caption, step.preempts ? 1U : 0U});
  }
  Json lanes = Json::array();
  for (std::size_t task = 0; task < timeline.lanes.size(); ++task) {
    std::vector<std::uint64_t> spans;
    for (const Timeline::Span& span : timeline.lanes[task]) {
      spans.insert(spans.end(), {span.begin, span.end, raw(span.state), span.caption});
    }
    lanes.push_back({{"name", names.tasks()[task].name}, {"spans", spans}});
  }
  std::vector<std::uint64_t> arrows;
  for (const Timeline::Arrow& arrow : timeline.arrows) {
    arrows.insert(arrows.end(), {raw(arrow.from), raw(arrow.to), arrow.is_spawn ? 1U : 0U});
  }
  Json marks = Json::array();
  for (const Timeline::Mark& mark : timeline.marks) {
    marks.push_back({mark.position, mark.is_settle, duration_text(mark.time.time_since_epoch()), mark.text});
  }
  Json departures = Json::array();
  for (const Timeline::Departure& each : timeline.departures) {
    departures.push_back({each.position, raw(each.task), each.caption});
  }
  return {{"begin", timeline.begin},
          {"end", timeline.end},
          {"time_at_begin", duration_text(timeline.time_at_begin.time_since_epoch())},
          {"stacks", std::move(stacks)},
          {"captions", std::move(captions)},
          {"steps", steps},
          {"lanes", std::move(lanes)},
          {"arrows", arrows},
          {"marks", std::move(marks)},
          {"departures", std::move(departures)}};
}

}  // namespace

std::string timeline_html(const recorder::Recording& recording) {
  const Names names(recording.run.trace);
  const Json data{{"report", to_json(recording, names)}, {"timeline", to_json(timeline_of(names), names)}};

  // All of the program's text is in this one element, which nothing can end if it holds no '<'.
  std::string page(kPageBeforeData);
  for (const char character : json_text(data)) {
    page += character == '<' ? std::string_view("\\u003c") : std::string_view(&character, 1);
  }
  return page += kPageAfterData;
}

}  // namespace reweave::report

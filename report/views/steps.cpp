#include "report/views/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/phrases.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::report {

void for_each_moment(const Names& names, const StepFilter& filter,
                     const std::function<void(const Moment&)>& visit) {
  std::vector<bool> wanted(names.tasks().size(), filter.tasks.empty());
  for (const std::string& task : filter.tasks) wanted[raw(names.find(task))] = true;
  MomentReader reader(names.trace());
  for (Moment moment; reader.next(moment) && raw(moment.step) <= filter.last;) {
    if (raw(moment.step) >= filter.first && (!moment.has_task() || wanted[raw(moment.event.task)]))
      visit(moment);
  }
}

void write_steps(std::ostream& out, const Names& names, const StepFilter& filter, const Style& style) {
  constexpr std::size_t kMaxNameLength = 24;
  std::size_t name_width = 0;
  for (const Names::Task& task : names.tasks()) {
    name_width = std::max(name_width, length_of(clipped(task.name, kMaxNameLength)));
  }
  for_each_moment(names, filter, [&](const Moment& moment) {
    const bool is_step = moment.is(EventKind::step);
    const bool preempts = is_step && moment.event.has(step_flag::kPreemption);
    const std::string task = moment.has_task() ? clipped(names.name(moment.event.task), kMaxNameLength) : "";
    const std::string what = printable(moment_text(names, moment)) + (preempts ? " (preempts)" : "");
    std::string line =
        fmt::format("{:>7}  {:<{}}  {:<7}  {:<44}", is_step ? std::to_string(raw(moment.step)) : "", task,
                    name_width, name_of(moment.event.kind), what);
    const std::string where = moment.has_operation() ? printable(names.backtrace(moment).place().where) : "";
    if (where.empty()) line.erase(line.find_last_not_of(' ') + 1);
    const Colour ink = is_step ? Colour::plain : Colour::faint;
    out << paint(style, preempts ? Colour::alarm : ink, line) << (where.empty() ? "" : "  ")
        << paint(style, Colour::place, where) << '\n';
  });
}

}  // namespace reweave::report

#include "report/views/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/wording.h"
#include "report/views/terminal.h"

namespace reweave::report {

void for_each_moment(const Cast& cast, const StepFilter& filter,
                     const std::function<void(const Moment&)>& visit) {
  std::vector<bool> wanted(cast.tasks().size(), filter.tasks.empty());
  for (const std::string& task : filter.tasks) wanted[raw(cast.find(task))] = true;
  MomentReader reader(cast.trace());
  for (Moment moment; reader.next(moment) && raw(moment.step) <= filter.last;) {
    if (raw(moment.step) >= filter.first && (!moment.has_task() || wanted[raw(moment.event.task)]))
      visit(moment);
  }
}

void write_steps(std::ostream& out, const Cast& cast, const StepFilter& filter, const Style& style) {
  constexpr std::size_t kMaxNameLength = 24;
  std::size_t name_width = 0;
  for (const Cast::Task& task : cast.tasks()) {
    name_width = std::max(name_width, length_of(clipped(task.name, kMaxNameLength)));
  }
  for_each_moment(cast, filter, [&](const Moment& moment) {
    const bool is_step = moment.is(EventKind::step);
    const bool preempts = is_step && moment.event.has(step_flag::kPreemption);
    const std::string task = moment.has_task() ? clipped(cast.name(moment.event.task), kMaxNameLength) : "";
    const std::string what = printable(moment_text(cast, moment)) + (preempts ? " (preempts)" : "");
    std::string line =
        fmt::format("{:>7}  {:<{}}  {:<7}  {:<44}", is_step ? std::to_string(raw(moment.step)) : "", task,
                    name_width, name_of(moment.event.kind), what);
    const std::string where = moment.has_operation() ? printable(cast.backtrace(moment).place().where) : "";
    if (where.empty()) line.erase(line.find_last_not_of(' ') + 1);
    const Ink ink = is_step ? Ink::plain : Ink::faint;
    out << paint(style, preempts ? Ink::alarm : ink, line) << (where.empty() ? "" : "  ")
        << paint(style, Ink::place, where) << '\n';
  });
}

}  // namespace reweave::report

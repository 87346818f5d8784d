#include "replay/schedule/portable.h"

#include <algorithm>
#include <array>
#include <span>

namespace reweave::replay {
namespace {

struct StartUp {
  std::uint64_t steps = 0;
  std::array<std::uint64_t, kOpTraits.size()> performed{};
};

/// Nothing if the run never had a second task.
std::optional<StartUp> start_up_of(const recorder::Trace& trace) {
  StartUp start_up;
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind == EventKind::spawn) return start_up;
    if (event.kind != EventKind::step) continue;
    ++start_up.steps;
    ++start_up.performed.at(raw(trace.site(event.site()).op));
  }
  return std::nullopt;
}

}  // namespace

Portable portable_form(const recorder::Trace& trace) {
  Schedule whole = directives_of(trace);
  const std::optional<StartUp> start_up = start_up_of(trace);
  const Schedule early = start_up ? directives_of(trace, start_up->steps) : Schedule();
  const auto is_run = [](const Directive& directive) { return directive.kind == Directive::Kind::run; };
  // A late timer or a spurious wakeup during start-up has to keep its place.
  if (early.empty() || !std::ranges::all_of(early, is_run)) return {std::move(whole), statics_of(trace)};

  Schedule directives{{.kind = Directive::Kind::start_up}};
  for (Directive directive : std::span(whole).subspan(early.size() - 1)) {
    if (is_run(directive) && directive.task == TaskName::root && directive.count != 0) {
      directive.count -= start_up->performed.at(raw(directive.op));
    }
    directives.push_back(directive);
  }
  // If main's turn ended right at its first spawn, the start-up is all of that turn.
  if (directives[1].op == Op::spawn && directives[1].count == 1) directives.erase(directives.begin() + 1);
  return {std::move(directives), statics_of(trace, start_up->steps)};
}

Schedule portable_schedule(const Source& source, const std::filesystem::path& program) {
  const auto [recorded, statics] =
      source.pinned ? Portable{*source.pinned, source.statics} : portable_form(source.recording.run.trace);
  Schedule schedule;
  if (statics) {
    schedule = ignore_all_but(*statics, program);
  }
  schedule.insert(schedule.end(), recorded.begin(), recorded.end());
  return schedule;
}

}  // namespace reweave::replay

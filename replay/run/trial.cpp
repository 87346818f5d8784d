#include "replay/run/trial.h"

#include "recorder/model/error.h"

namespace reweave::replay {
namespace {

Trial trial_like(const recorder::Run& run) {
  const recorder::Note* input = run.trace.note(NoteKind::test_input);
  return {
      .settings = run.settings, .learned = run.learned, .test_input = input != nullptr ? input->text : ""};
}

bool write_script(const recorder::Trace& script, Lane& lane) {
  for (const recorder::Site& site : script.sites) {
    if (!lane.script_ops.push(site.op)) return false;
  }
  return lane.script.append(script.events);
}

}  // namespace

Trial exact_trial(const recorder::Run& run, bool same_build) {
  Trial trial = trial_like(run);
  trial.plan.method = Method::replay;
  trial.script = &run.trace;
  trial.detailed = true;
  trial.same_build = same_build;
  return trial;
}

Trial directed_trial(const recorder::Run& like, Schedule directives) {
  Trial trial = trial_like(like);
  trial.directives = std::move(directives);
  return trial;
}

void write_trial(const Trial& trial, Lane& lane) {
  lane.order = {.settings = trial.settings,
                .detailed = trial.detailed,
                .fresh = true,
                .same_build = trial.same_build,
                .sets_folder_aside = trial.sets_folder_aside};
  lane.learned.size = 0;
  const bool fits = lane.learned.append(trial.learned) && lane.test_input.append(trial.test_input) &&
                    add_plan(lane, trial.plan, trial.directives, trial.data) &&
                    (trial.script == nullptr || write_script(*trial.script, lane));
  if (!fits) throw recorder::Error("the schedule is too large to run; docs/limits.md has the limits");
}

bool add_plan(Lane& lane, Plan plan, std::span<const Directive> directives,
              std::span<const std::uint64_t> data) {
  const auto slice = [](std::uint64_t begin, std::size_t size) {
    return Slice{static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(size)};
  };
  plan.directives = slice(lane.directives.size, directives.size());
  plan.data = slice(lane.plan_data.size, data.size());
  return lane.directives.append(directives) && lane.plan_data.append(data) && lane.plans.push(plan);
}

}  // namespace reweave::replay

#include "engine/worker/pickers.h"

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/probe.h"
#include "engine/protocol/bounded_walk.h"
#include "engine/strategy/setup_log.h"
#include "engine/strategy/strategies.h"
#include "engine/worker/batch.h"
#include "engine/worker/live_run.h"
#include "engine/worker/restart.h"

namespace reweave::engine {
namespace {

/// A survey costs about as much as the steps themselves, and a plan has many runs only late in a campaign.
constexpr std::uint32_t kRunsPerSurvey = 8;
/// A random walk's steps are the cheapest, and it makes no use of what a survey finds.
constexpr std::uint32_t kRandomRunsPerSurvey = 64;

/// A search that leaves out quiet sites learns of pairs by itself.
constexpr std::uint64_t kQuietSalt = 1 << 8;

bool is_surveyed(const Plan& plan, std::uint32_t run) {
  return plan.survey && run % (plan.method == Method::random ? kRandomRunsPerSurvey : kRunsPerSurvey) == 0;
}

/// One run in four exits whenever its strategy says, since a thread may race with the static destructors.
bool delays_exit(const Plan& plan, std::uint64_t seed) { return plan.is_random() && seed >> 62 != 0; }

bool has_late_tasks(const Plan& plan, std::uint64_t seed) {
  return plan.late_steps != 0 && fold(seed, 1) % 3 < plan.late_thirds;
}

std::uint64_t seed_of_run() { return fold(fold(lane().plan.seed, lane().run_in_plan), lane().plan.seed); }

Picker& checked_if_asked(Picker& picker) {
  return (*worker.search).checks_invariants ? make_checked(picker) : picker;
}

Picker& make_method(RunView& run, const Plan& plan, std::uint64_t seed) {
  switch (plan.method) {
    case Method::default_policy:
      return make_default_policy(run);
    case Method::random:
      return make_random(run, plan, seed);
    case Method::sticky:
      return make_sticky(run, plan, seed);
    case Method::pct:
      return make_pct(run, plan, seed);
    case Method::pos:
      return make_pos(run, plan, seed);
    case Method::surw:
      return make_surw(run, plan, lane().plan_data.view(plan.data), seed);
    case Method::guided:
      return make_guided(run, plan, lane().plan_data.view(plan.data), seed);
    case Method::replay:
      return make_replay(make_for_run<LiveReplayedRun>(), {lane().script.view(), lane().script_ops.items,
                                                           lane().order.same_build, lane().order.detailed});
    case Method::exhaustive:
      if (exploration::is_bounded_walk(plan)) return make_bounded_walk(run, plan, seed);
      return make_exhaustive(make_for_run<LiveSearchedRun>(), *(*worker.search).exhaustive);
    default:
      refuse(Topic::unknown_strategy);
  }
}

Picker& make_planned_picker(Scope scope) {
  const Plan& plan = lane().plan;
  const std::uint64_t seed = seed_of_run();
  RunView& run = make_for_run<Live<RunView>>();
  Picker* picker = &make_method(run, plan, seed);
  if (scope == Scope::whole_program && delays_exit(plan, seed)) picker = &make_delayed_exit(*picker, ~seed);
  if (has_late_tasks(plan, seed)) picker = &make_late_tasks(run, *picker, plan.late_steps, fold(seed, 2));
  if (plan.directives.size != 0) {
    const Directions directions{lane().directives.view(plan.directives), lane().modules,
                                lane().directives_followed};
    picker = &make_directed(run, directions, *picker);
  }
  const bool has_quiet_sites = plan.quiet_sites.size != 0;
  if (is_surveyed(plan, lane().run_in_plan))
    picker = &make_survey(
        run, *picker, {lane().pairs, lane().seen_pairs, lane().plan_index, has_quiet_sites ? kQuietSalt : 0});
  if (has_quiet_sites)
    picker = &make_quiet_sites(*picker, lane().plan_data.view(plan.quiet_sites), lane().choices);
  picker = &checked_if_asked(*picker);
  return lane().order.debugged ? make_probed(*picker) : *picker;
}

/// For the one task that there is before the first spawn. It depends on nothing of the plan but its set-up.
Picker& make_setup_picker() {
  const Plan& plan = lane().plan;
  RunView& run = make_for_run<Live<RunView>>();
  Picker* picker = &make_random(run, {.length = plan.setup_steps}, plan.setup.seed);
  if (plan.is_setup_late) picker = &make_late_tasks(run, *picker, plan.setup_steps + 1, ~plan.setup.seed);
  return checked_if_asked(*picker);
}

/// From here on, runs with one set-up differ.
void begin_search() {
  snapshot_at_first_spawn();
  adopt_plan();
  bubble().picker = &make_planned_picker(Scope::whole_program);
  bubble().picker->on_spawn(nullptr, *bubble().tasks[0]);
}

/// The schedule departs before the first spawn, so it has to be followed from the beginning.
[[noreturn]] void leave_to_fresh_worker() {
  lane().order.may_restore = false;
  hand_back();
}

/// The same for a directed run, whose set-up has had a SetupLog.
void begin_directions() {
  snapshot_at_first_spawn();
  RunView& run = make_for_run<Live<RunView>>();
  bool& has_departed = make_for_run<bool>(false);
  Picker& picker = make_directed(run,
                                 {lane().directives.view(lane().plan.directives), lane().modules,
                                  lane().directives_followed, &has_departed},
                                 make_default_policy(run));
  Task& root = *bubble().tasks[0];
  picker.on_spawn(nullptr, root);
  if (!static_cast<SetupLog*>(bubble().picker)->repeat_for(picker, bubble(), root) || has_departed)
    leave_to_fresh_worker();
  bubble().picker = &picker;
}

}  // namespace

void adopt_plan() {
  if (!lane().plan.is_varied) return;
  Settings& given = lane().order.settings;
  given.setup = lane().plan.setup;
  given.run_seed = given.without.has(Variation::randomness) ? 0 : fold(seed_of_run(), 3);
}

Picker& make_picker(Scope scope) {
  if (scope != Scope::whole_program) return make_planned_picker(scope);
  if (lane().plan.is_varied) {
    bubble().before_first_spawn = begin_search;
    return make_setup_picker();
  }
  if (awaits_late_snapshot()) {
    bubble().before_first_spawn = begin_directions;
    return make_for_run<SetupLog>(make_default_policy(make_for_run<Live<RunView>>()), leave_to_fresh_worker);
  }
  if (lane().order.measures_setup) bubble().before_first_spawn = measure_setup;
  return make_planned_picker(scope);
}

}  // namespace reweave::engine

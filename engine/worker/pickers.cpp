#include "engine/worker/pickers.h"

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/probe.h"
#include "engine/protocol/bounded_walk.h"
#include "engine/strategy/strategies.h"
#include "engine/worker/live_run.h"

namespace reweave::engine {
namespace {

/// A survey costs about as much as the steps themselves, and a plan has many runs only late in a campaign.
constexpr std::uint32_t kRunsPerSurvey = 8;
/// A random walk's steps are the cheapest, and it makes no use of what a survey finds.
constexpr std::uint32_t kRandomRunsPerSurvey = 64;

bool is_surveyed(const Plan& plan, std::uint32_t run) {
  return plan.survey && run % (plan.method == Method::random ? kRandomRunsPerSurvey : kRunsPerSurvey) == 0;
}

/// One run in four exits whenever its strategy says, since a thread may race with the static destructors.
bool delays_exit(const Plan& plan, std::uint64_t seed) {
  const bool is_random = plan.method != Method::default_policy && plan.method != Method::replay &&
                         plan.method != Method::exhaustive;
  return is_random && seed >> 62 != 0;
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

}  // namespace

Picker& make_picker(Scope scope) {
  const Plan& plan = lane().plan;
  const std::uint64_t seed = fold(fold(plan.seed, lane().run_in_plan), plan.seed);
  RunView& run = make_for_run<Live<RunView>>();
  Picker* picker = &make_method(run, plan, seed);
  if (scope == Scope::whole_program && delays_exit(plan, seed)) picker = &make_delayed_exit(*picker, ~seed);
  if (plan.directives.size != 0) {
    const Directions directions{lane().directives.view(plan.directives), lane().modules,
                                lane().directives_followed};
    picker = &make_directed(run, directions, *picker);
  }
  if (is_surveyed(plan, lane().run_in_plan))
    picker = &make_survey(run, *picker, {lane().pairs, lane().seen_pairs, lane().plan_index});
  if ((*worker.search).checks_invariants) picker = &make_checked(*picker);
  return lane().order.debugged ? make_probed(*picker) : *picker;
}

}  // namespace reweave::engine

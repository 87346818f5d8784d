#include "replay/search/setups.h"

#include <algorithm>
#include <bit>
#include <ctime>

#include "replay/search/planner.h"

namespace reweave::replay {
namespace {

using namespace std::chrono_literals;

// Runs that share a set-up can start from one snapshot. Early in a campaign each has its own, and later one
// more shares it for every so many runs. Past a default campaign, enough share it to make that pay.
constexpr std::uint64_t kRunsPerSharer = 64;
constexpr std::uint64_t kLaterRunsPerSharer = 8;
constexpr std::uint64_t kMostSharers = 1024;
constexpr std::uint64_t kFewestSharersOfSmallSetup = 32;
/// A large set-up is shared by one run for every so many pages that it writes, or steps that take as long.
constexpr std::uint64_t kPagesPerSharer = 192;
constexpr std::uint64_t kStepsPerPage = 32;

/// In a program with threads, lateness before the first spawn seldom matters.
constexpr std::uint64_t kSetupsPerLateSetup = 8;

/// A run that deals with other processes must stay near the date that they have.
constexpr std::uint32_t kMeetsRealDate = trait::kWaitedOutside | trait::kHeardOutside | trait::kStartedChild;

Nanoseconds draw_below(engine::RandomSource& random, Nanoseconds limit) {
  return Nanoseconds(static_cast<std::int64_t>(random.below(static_cast<std::uint64_t>(limit.count()))));
}

/// How far the local time is ahead of UTC.
std::chrono::seconds zone_offset(std::chrono::seconds date) {
  const std::time_t time = date.count();
  std::tm parts{};
  return std::chrono::seconds(localtime_r(&time, &parts) != nullptr ? parts.tm_gmtoff : 0);
}

/// Follows a count that differs between runs: up at once, and down slowly.
void follow_count(std::uint64_t& estimate, std::uint64_t seen) {
  estimate = std::max(seen, estimate - (estimate - std::min(estimate, seen) + 3) / 4);
}

}  // namespace

void Setups::assign(Lane& lane) {
  const Settings& settings = lane.order.settings;
  const std::vector<Plan> plans(lane.plans.view().begin(), lane.plans.view().end());
  // Runs that follow a given schedule keep the set-up that it was made for.
  const bool is_varied = scope_.is_varied && runs_ != 0 && std::ranges::all_of(plans, [](const Plan& plan) {
                           return plan.is_random() && plan.directives.size == 0;
                         });
  const VariationSet kinds = free_kinds(settings);
  const bool has_setup =
      scope_.is_whole_program || kinds.has(Variation::time_of_day) || kinds.has(Variation::cpus);
  lane.plans.size = 0;
  for (std::size_t index = 0; index < plans.size(); ++index) {
    Plan plan = plans[index];
    plan.is_varied = is_varied;
    if (plan.is_random() && kinds.has(Variation::lateness)) {
      plan.late_steps = 1 + later_steps_ + (is_varied ? 0 : setup_steps_);
      // Whoever asks for a late clock expects most runs to use it.
      plan.late_thirds = is_always_late_ ? 3 : (settings.clock == Clock::late ? 2 : 1);
    }
    planned_ += is_varied ? plan.runs : 0;
    if (!is_varied || !has_setup) {
      lane.plans.push(plan);
      continue;
    }
    for (std::uint64_t left = plan.runs; left != 0; left -= plan.runs, plan.seed = fold(plan.seed, left)) {
      if (runs_left_ == 0) renew(settings);
      const bool can_split = lane.plans.size + plans.size() - index < kMaxBatchPlans;
      plan.runs = static_cast<std::uint32_t>(can_split ? std::min(left, runs_left_) : left);
      plan.setup = current_.setup;
      plan.shares_setup = current_.shares_setup;
      plan.setup_steps = current_.setup_steps;
      plan.is_setup_late = current_.is_setup_late;
      lane.plans.push(plan);
      runs_left_ -= std::min<std::uint64_t>(runs_left_, plan.runs);
    }
  }
}

void Setups::learn(const Lane& lane) {
  const Tally& tally = lane.tally;
  runs_ += tally.runs;
  setup_pages_ = std::max(setup_pages_, tally.setup_pages);
  met_ = met_ | tally.met;
  if (scope_.is_whole_program) met_.add(Variation::addresses);
  if ((tally.traits & trait::kUsedTimers) != 0 || met_.has(Variation::time_of_day))
    met_.add(Variation::lateness);
  if (!(tally.seen_early - seen_early_).empty()) runs_left_ = 0;
  seen_early_ = seen_early_ | tally.seen_early;
  if ((tally.traits & kMeetsRealDate) != 0) scope_.may_start_later = false;
  has_spawned_ = has_spawned_ || tally.most_tasks > 1;

  const Outcome& last = lane.outcome;
  const bool is_all_setup = scope_.is_whole_program && last.tasks < 2;
  const std::uint64_t setup_steps = is_all_setup ? last.steps : std::min(lane.setup_steps, last.steps);
  follow_count(setup_steps_, setup_steps);
  follow_count(later_steps_, last.steps - setup_steps);
  // A late run reads the clock at other times than most will.
  if (last.late_timers != 0 || lane.clock_readings.size < 2) return;
  readings_.clear();
  for (const ClockReading& reading : lane.clock_readings.view()) readings_.push_back(reading.time);
}

VariationSet Setups::varied(const Settings& settings) const {
  if (planned_ != 0) return free_kinds(settings);
  const VariationSet of_setup = VariationSet::of(
      {Variation::time_of_day, Variation::randomness, Variation::addresses, Variation::cpus});
  return runs_ > 1 ? free_kinds(settings) - of_setup : VariationSet{};
}

VariationSet Setups::turned_off(const Settings& settings) const {
  VariationSet off = settings.without;
  if (settings.most_lateness() == Nanoseconds{}) off.add(Variation::lateness);
  return met_ & off;
}

VariationSet Setups::free_kinds(const Settings& settings) const {
  return met_ - turned_off(settings) - seen_early_;
}

void Setups::renew(const Settings& settings) {
  const VariationSet kinds = free_kinds(settings);
  Setup setup{.seed = random_.next() | 1};
  if (kinds.has(Variation::addresses)) setup.layout_seed = random_.next() | 1;
  if (kinds.has(Variation::time_of_day)) setup.clock_offset = draw_clock_offset(settings);
  if (kinds.has(Variation::cpus)) {
    const std::uint64_t drawn = random_.below(kCpuCounts.size() + 1);
    if (drawn < kCpuCounts.size() && kCpuCounts.at(drawn) != settings.cpus) setup.cpus = kCpuCounts.at(drawn);
  }
  current_.setup = setup;
  current_.setup_steps = setup_steps_;
  current_.is_setup_late =
      kinds.has(Variation::lateness) && random_.below(has_spawned_ ? kSetupsPerLateSetup : 2) == 0;
  // The count of pages may differ by a few between launches, which must not change the campaign.
  const std::uint64_t size = std::bit_floor(setup_pages_ + setup_steps_ / kStepsPerPage);
  const std::uint64_t sharers =
      std::min(1 + runs_ / (runs_ < kDefaultRuns ? kRunsPerSharer : kLaterRunsPerSharer), kMostSharers);
  runs_left_ = has_spawned_ ? std::max(sharers, size / kPagesPerSharer) : 1;
  current_.shares_setup =
      has_spawned_ && (size >= kPagesOfLargeSetup || sharers >= kFewestSharersOfSmallSetup);
}

/// Half of the runs start at any time. In the others, a second or a day begins between two readings. The
/// start of a day is that of an hour and a minute too.
Nanoseconds Setups::draw_clock_offset(const Settings& settings) {
  const Nanoseconds anywhere = draw_below(random_, scope_.may_start_later ? 24h : 1s);
  if (readings_.empty() || random_.below(2) == 0) return anywhere;
  const std::size_t index = random_.below(readings_.size() - 1);
  const Nanoseconds gap = std::max(readings_[index + 1] - readings_[index], 1ns);
  const Nanoseconds aim =
      settings.start_time + readings_[index + 1].time_since_epoch() - draw_below(random_, gap);
  const auto until_next = [](Nanoseconds time, Nanoseconds unit) { return (unit - time % unit) % unit; };
  if (!scope_.may_start_later || random_.below(2) == 0)
    return std::chrono::floor<std::chrono::seconds>(anywhere) + until_next(aim, 1s);
  return until_next(aim + (random_.below(2) == 0 ? zone_offset(settings.start_time) : 0s), 24h);
}

Settings with_only_allowed_setup(Settings settings) {
  if (settings.without.has(Variation::addresses)) settings.setup.layout_seed = 0;
  if (settings.without.has(Variation::time_of_day)) settings.setup.clock_offset = {};
  if (settings.without.has(Variation::cpus)) settings.setup.cpus = 0;
  if (settings.without.has(Variation::randomness)) settings.setup.seed = settings.run_seed = 0;
  return settings;
}

}  // namespace reweave::replay

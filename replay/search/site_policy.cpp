#include "replay/search/site_policy.h"

#include <algorithm>

namespace reweave::replay {
namespace {

/// Each level is two to this power times as rare as the one before.
constexpr std::size_t kLevelShift = 3;

/// Beyond this, the tree of schedules is far too large to finish anyway.
constexpr std::uint32_t kExhaustiveLockedLimit = 1024;

}  // namespace

SitePolicy::SitePolicy(std::uint32_t limit, bool is_exhaustive)
    : limit_(is_exhaustive && limit != 0 ? std::max(limit, kExhaustiveLockedLimit) : limit),
      is_exhaustive_(is_exhaustive) {}

void SitePolicy::adopt(const recorder::Run& run) {
  if (is_exhaustive_ || limit_ == 0) return;
  limit_ = std::max(limit_, run.settings.locked_limit);
  for (const std::uint64_t fact : run.learned) {
    if (kind_of_fact(fact) == RaceFact::private_site) private_.insert(site_of_fact(fact));
  }
}

bool SitePolicy::is_needed(std::size_t level) const {
  if (is_exhaustive_) return false;
  if (level == 1) return !private_.empty();
  return levels_[level - 1].has_muted || (level == 2 && levels_[0].has_muted);
}

std::uint64_t SitePolicy::prepare(Lane& lane, std::uint64_t runs) {
  std::size_t level = 0;
  for (std::size_t other = 1; other < levels_.size(); ++other) {
    const std::uint64_t share = levels_[0].runs >> (kLevelShift * other);
    if (!is_needed(other)) levels_[other].runs = std::max(levels_[other].runs, share);
    // A change of level has the code patched anew, so runs are owed until they make a fair batch.
    const std::uint64_t owed = share - std::min(share, levels_[other].runs);
    if (level != 0 || owed == 0 || owed < runs >> (kLevelShift * other - 2)) continue;
    level = other;
    runs = std::min(runs, owed);
  }
  batches_[&lane] = {level, private_.size()};
  const std::uint64_t limit = std::uint64_t{limit_} << (kLevelShift * (std::max<std::size_t>(level, 1) - 1));
  lane.order.settings.locked_limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(limit, UINT32_MAX));
  if (level == 0 && !private_.empty()) {
    for (const SiteName site : private_) lane.learned.push(site_fact(RaceFact::private_site, site));
    std::ranges::sort(std::span(lane.learned.items.data(), lane.learned.size));
  }
  levels_[level].runs += runs;
  return runs;
}

void SitePolicy::fit_plans(Lane& lane) const {
  const std::size_t level = batches_.at(&lane).level;
  const std::uint64_t length = levels_[level].most_choices;
  if (length == 0 || !(is_needed(1) || is_needed(2))) return;
  for (Plan& plan : std::span(lane.plans.items.data(), lane.plans.size)) plan.length = length;
}

void SitePolicy::learn(const Lane& lane) {
  if (is_exhaustive_) return;
  const Batch batch = batches_.at(&lane);
  Level& level = levels_[batch.level];
  if (batch.level != 0 || batch.private_sites == private_.size()) {
    level.most_choices = std::max(level.most_choices, lane.tally.most_choices);
    level.has_muted |= (lane.tally.traits & trait::kMutedSites) != 0;
  }
  const std::size_t known = private_.size();
  for (const BusySite& site : lane.busy_sites.view()) {
    if (site.is_shared) {
      shared_.insert(site.name);
      private_.erase(site.name);
    } else if (!shared_.contains(site.name)) {
      private_.insert(site.name);
    }
  }
  // Runs of level 0 are about to get shorter.
  if (private_.size() > known) levels_[0] = {.runs = levels_[0].runs};
}

}  // namespace reweave::replay

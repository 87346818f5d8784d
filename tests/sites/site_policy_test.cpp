// The shares of the runs in which locked instructions are left out.
#include "replay/search/site_policy.h"

#include <gmock/gmock.h>

#include <map>

#include "replay/run/job.h"

namespace reweave::replay {
namespace {

constexpr SiteName kSite = site_name(7, 100);

/// Counts the runs of a campaign by their limit and their number of private sites.
std::map<std::pair<std::uint32_t, std::size_t>, std::uint64_t> shares(std::uint64_t runs, std::uint32_t turns,
                                                                      bool is_ever_shared) {
  const Descriptor memory = memory_file("lane");
  Lane& lane = *map_lane(memory);
  SitePolicy policy(kUsualLockedLimit, false);
  std::map<std::pair<std::uint32_t, std::size_t>, std::uint64_t> counts;
  for (std::uint64_t done = 0; done < runs;) {
    lane.learned.size = lane.busy_sites.size = 0;
    const std::uint64_t batch = policy.prepare(lane, std::max<std::uint64_t>(done / 16, 1));
    const std::uint32_t limit = lane.order.settings.locked_limit;
    counts[{limit, lane.learned.size}] += batch;
    const bool makes_steps = lane.learned.size == 0;
    if (makes_steps) lane.busy_sites.push({kSite, is_ever_shared && done != 0});
    lane.tally.traits = makes_steps && turns > limit ? trait::kMutedSites : 0;
    policy.learn(lane);
    done += batch;
  }
  return counts;
}

TEST(SitePolicy, EachLevelHasAnEighthOfTheRunsOfTheLastUntilOneSeesAll) {
  auto counts = shares(100'000, 1000, false);
  const auto runs = [&](std::uint32_t limit, std::size_t left_out) {
    return static_cast<double>(counts[{limit, left_out}]);
  };
  const double usual = runs(64, 1);
  const auto is_nearly_one = ::testing::AllOf(::testing::Gt(0.7), ::testing::Lt(1.01));
  // A level may be owed the share of the last five batches, which are a sixteenth of the campaign each.
  EXPECT_THAT(runs(64, 0) * 8 / usual, is_nearly_one);
  EXPECT_THAT(runs(512, 0) * 64 / usual, is_nearly_one);
  EXPECT_THAT(runs(4096, 0) * 512 / usual, is_nearly_one);
  EXPECT_EQ(counts.size(), 4);
}

TEST(SitePolicy, ASiteThatIsSeenSharedIsNeverLeftOutAgain) {
  auto counts = shares(1000, 10, true);
  EXPECT_LE((counts[{64, 1}]), 8);
  EXPECT_EQ(counts.size(), 2);
}

}  // namespace
}  // namespace reweave::replay

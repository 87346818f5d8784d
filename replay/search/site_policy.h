// Decides how many locked instructions are steps in each batch. engine/sites/steps.cpp has the engine's part.
//
// Most runs are of level 0: each site makes at most kUsualLockedLimit steps, and a busy site whose memory
// only one task has touched makes none. Either may hide a bug. The readers of a counter make no locked
// instruction, so it looks private, and a queue may fail only at its thousandth element. So one run in eight
// is of level 1, in which private sites make steps too. Each further level has an eighth of the runs of the
// one before and eight times its limit, so all of them cost the same. A level is left out if it would show
// nothing new.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>

#include "engine/protocol/lane.h"
#include "recorder/model/recording.h"

namespace reweave::replay {

class SitePolicy {
 public:
  /// `limit` is Settings::locked_limit for level 0. Exhaustive search needs the same steps in every run, so
  /// it has no levels and a higher limit.
  SitePolicy(std::uint32_t limit, bool is_exhaustive);

  /// Starts from the sites of an earlier campaign's run, so that its schedule means the same.
  void adopt(const recorder::Run& run);

  /// Completes the lane's settings and facts for a batch. Returns how many of `runs` the batch is to have.
  std::uint64_t prepare(Lane& lane, std::uint64_t runs);

  /// Corrects the plans' lengths, which a planner takes from its longest run of any level.
  void fit_plans(Lane& lane) const;

  /// The lane's batch has ended.
  void learn(const Lane& lane);

 private:
  struct Level {
    std::uint64_t runs = 0;
    std::uint64_t most_choices = 0;
    bool has_muted = false;  ///< A site has reached the limit.
  };
  struct Batch {
    std::size_t level = 0;
    std::size_t private_sites = 0;
  };

  [[nodiscard]] bool is_needed(std::size_t level) const;

  std::uint32_t limit_;
  bool is_exhaustive_;
  std::array<Level, 5> levels_{};
  std::map<const Lane*, Batch> batches_;
  std::set<SiteName> private_;
  std::set<SiteName> shared_;
};

}  // namespace reweave::replay

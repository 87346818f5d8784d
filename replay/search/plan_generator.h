// Plans as RapidCheck values: a generator for each strategy's parameters and constraints.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "replay/search/candidate_delays.h"
#include "replay/search/profile.h"

namespace reweave::replay {

/// A plan, and what its data is to be.
struct GeneratedPlan {
  Plan plan;
  std::vector<std::uint64_t> data;
};

class PlanGenerator {
 public:
  /// Both must outlive it. They are read as they are at each call.
  PlanGenerator(std::uint64_t seed, CandidateDelays& candidates, const Profile& profile);
  ~PlanGenerator();
  PlanGenerator(const PlanGenerator&) = delete;
  PlanGenerator& operator=(const PlanGenerator&) = delete;

  /// `method` is one of the randomised ones. A guided plan may use up candidates.
  GeneratedPlan next(Method method);

 private:
  class Generators;
  std::unique_ptr<Generators> generators_;
};

/// The delays in a guided plan's data.
Delays delays_in(std::span<const std::uint64_t> data);

}  // namespace reweave::replay

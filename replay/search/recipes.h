// Plans as RapidCheck values: a generator for each strategy's parameters and constraints.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "replay/search/leads.h"
#include "replay/search/profile.h"

namespace reweave::replay {

/// A plan, and what its data is to be.
struct Recipe {
  Plan plan;
  std::vector<std::uint64_t> data;
};

class Recipes {
 public:
  /// Both must outlive it. They are read as they are at each call.
  Recipes(std::uint64_t seed, Leads& leads, const Profile& profile);
  ~Recipes();
  Recipes(const Recipes&) = delete;
  Recipes& operator=(const Recipes&) = delete;

  /// `method` is one of the randomised ones. A guided plan may use up leads.
  Recipe next(Method method);

 private:
  class Generators;
  std::unique_ptr<Generators> generators_;
};

/// The holds in a guided plan's data.
Holds holds_in(std::span<const std::uint64_t> data);

}  // namespace reweave::replay

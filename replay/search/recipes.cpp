#include "replay/search/recipes.h"

#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/gen/Arbitrary.h>
#include <rapidcheck/gen/Create.h>
#include <rapidcheck/gen/Numeric.h>
#include <rapidcheck/gen/Select.h>
#include <rapidcheck/gen/Transform.h>

#include <algorithm>

namespace reweave::replay {
namespace {

namespace gen = rc::gen;
using Draw = std::uint64_t;

/// While this many leads wait, a plan may take one more at once. In a large program most concern different
/// parts of the run.
constexpr std::size_t kLeadsPerExtraHold = 24;
constexpr std::size_t kMostLeadsAtOnce = 4;

/// The part of the guided plans that follow an untried lead, while there is one.
constexpr double kLeastLeadOdds = 0.3;
constexpr double kMostLeadOdds = 0.85;

struct Guidance {
  Holds holds;
  std::uint32_t scatter = 0;  ///< The plan's parameter.
};

rc::Gen<Draw> draws() { return gen::arbitrary<Draw>(); }

Holds joined(Holds first, const Holds& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The holds of a lead, tried or not, and not always for every arrival.
rc::Gen<Holds> old_leads(const Leads& leads) {
  using Share = Hold::Share;
  const auto shares = gen::weightedElement<Share>(
      {{4, Share::all}, {1, Share::by_previous_place}, {1, Share::by_task}, {2, Share::by_arrival}});
  return gen::apply(
      [&leads](Draw draw, Share share) {
        Holds holds = leads.any(draw);
        for (Hold& hold : holds) hold.share = share;
        return holds;
      },
      draws(), shares);
}

rc::Gen<Holds> combinations(const Leads& leads) {
  const rc::Gen<Holds> one = old_leads(leads);
  const rc::Gen<Holds> two = gen::apply(joined, one, one);
  return gen::weightedOneOf<Holds>({{2, one}, {2, two}, {1, gen::apply(joined, two, one)}});
}

/// A plan that reached something new, with a lead added somewhere and perhaps a hold removed.
rc::Gen<Holds> mutants(const Leads& leads) {
  return gen::apply(
      [&leads](Draw parent, Draw position, const Holds& added) {
        Holds holds = leads.kept(parent);
        const auto at = [&holds](Draw draw) { return holds.begin() + static_cast<std::ptrdiff_t>(draw); };
        if (const Draw removed = (position >> 32) % (holds.size() + 1); removed != 0 && holds.size() > 1) {
          holds.erase(at(removed - 1));
        }
        holds.insert(at(position % (holds.size() + 1)), added.begin(), added.end());
        return holds;
      },
      draws(), draws(), old_leads(leads));
}

rc::Gen<Guidance> guidance(const Leads& leads) {
  const auto make = [](const Holds& holds, std::uint32_t scatter) { return Guidance{holds, scatter}; };
  const rc::Gen<std::uint32_t> none = gen::just(0U);
  const rc::Gen<std::uint32_t> some = gen::weightedElement<std::uint32_t>({{3, 1}, {2, 2}, {1, 3}, {1, 5}});
  return gen::weightedOneOf<Guidance>({{3, gen::apply(make, combinations(leads), none)},
                                       {2, gen::apply(make, mutants(leads), none)},
                                       {1, gen::apply(make, old_leads(leads), some)},
                                       {3, gen::apply(make, gen::just(Holds()), some)}});
}

}  // namespace

class Recipes::Generators {
 public:
  Generators(std::uint64_t seed, Leads& leads, const Profile& profile)
      : random_(seed), leads_(&leads), profile_(&profile), guidance_(guidance(leads)) {}

  Recipe next(Method method) {
    Recipe recipe{{.method = method, .seed = generate(draws_)}};
    if (method == Method::sticky) recipe.plan.parameter = generate(switch_bits_);
    if (method == Method::pct) recipe.plan.parameter = generate(depths_);
    if (method == Method::surw) recipe.data = profile_->walk(generate(draws_), generate(seldom_));
    if (method != Method::guided) return recipe;

    const double odds =
        leads_->untried() == 0 ? 0 : std::clamp(leads_->promise(), kLeastLeadOdds, kMostLeadOdds);
    const bool follows_lead = leads_->has_cycle() || generate(percents_) < odds * 100;
    Guidance guidance = follows_lead ? Guidance{new_leads()} : generate(guidance_);
    guidance.holds.resize(std::min(guidance.holds.size(), kMaxHolds));
    recipe.plan.parameter = guidance.scatter;
    for (const Hold& hold : guidance.holds) {
      recipe.data.insert(recipe.data.end(), {raw(hold.place), raw(hold.until), raw(hold.share)});
    }
    return recipe;
  }

 private:
  template <class T>
  T generate(const rc::Gen<T>& generator) {
    return generator(rc::Random(random_.next())).value();
  }

  Holds new_leads() {
    const std::size_t most = std::min(1 + leads_->untried() / kLeadsPerExtraHold, kMostLeadsAtOnce);
    Holds holds;
    for (std::size_t left = leads_->has_cycle() ? 1 : 1 + generate(draws_) % most; left != 0; --left) {
      holds = joined(std::move(holds), leads_->take(generate(draws_)));
    }
    return holds;
  }

  rc::Random random_;
  Leads* leads_;
  const Profile* profile_;
  rc::Gen<Draw> draws_ = draws();
  rc::Gen<int> percents_ = gen::inRange(0, 100);
  rc::Gen<bool> seldom_ = gen::weightedElement<bool>({{4, false}, {1, true}});
  rc::Gen<std::uint32_t> switch_bits_ = gen::inRange(2U, 8U);
  rc::Gen<std::uint32_t> depths_ =
      gen::weightedElement<std::uint32_t>({{1, 1}, {3, 2}, {3, 3}, {2, 4}, {1, 6}});
  rc::Gen<Guidance> guidance_;
};

Recipes::Recipes(std::uint64_t seed, Leads& leads, const Profile& profile)
    : generators_(std::make_unique<Generators>(seed, leads, profile)) {}

Recipes::~Recipes() = default;

Recipe Recipes::next(Method method) { return generators_->next(method); }

Holds holds_in(std::span<const std::uint64_t> data) {
  Holds holds;
  for (; data.size() >= Hold::kWords; data = data.subspan(Hold::kWords)) holds.push_back(Hold::from(data));
  return holds;
}

}  // namespace reweave::replay

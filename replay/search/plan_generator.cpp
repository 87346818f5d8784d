#include "replay/search/plan_generator.h"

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

/// While this many candidates wait, a plan may take one more at once. In a large program most concern
/// different parts of the run.
constexpr std::size_t kCandidatesPerExtraDelay = 24;
constexpr std::size_t kMostCandidatesAtOnce = 4;

/// The part of the guided plans that follow an untried candidate, while there is one.
constexpr double kLeastCandidateOdds = 0.3;
constexpr double kMostCandidateOdds = 0.85;

struct Guidance {
  Delays delays;
  std::uint32_t scatter = 0;  ///< The plan's parameter.
};

rc::Gen<Draw> draws() { return gen::arbitrary<Draw>(); }

Delays joined(Delays first, const Delays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The delays of a candidate, tried or not, and not always for every arrival.
rc::Gen<Delays> known_candidates(const CandidateDelays& candidates) {
  using Share = Delay::Share;
  const auto shares = gen::weightedElement<Share>(
      {{4, Share::all}, {1, Share::by_previous_place}, {1, Share::by_task}, {2, Share::by_arrival}});
  return gen::apply(
      [&candidates](Draw draw, Share share) {
        Delays delays = candidates.any(draw);
        for (Delay& delay : delays) delay.share = share;
        return delays;
      },
      draws(), shares);
}

rc::Gen<Delays> combinations(const CandidateDelays& candidates) {
  const rc::Gen<Delays> one = known_candidates(candidates);
  const rc::Gen<Delays> two = gen::apply(joined, one, one);
  return gen::weightedOneOf<Delays>({{2, one}, {2, two}, {1, gen::apply(joined, two, one)}});
}

/// A plan that reached something new, with a candidate added somewhere and perhaps a delay removed.
rc::Gen<Delays> mutants(const CandidateDelays& candidates) {
  return gen::apply(
      [&candidates](Draw parent, Draw position, const Delays& added) {
        Delays delays = candidates.kept(parent);
        const auto at = [&delays](Draw draw) { return delays.begin() + static_cast<std::ptrdiff_t>(draw); };
        if (const Draw removed = (position >> 32) % (delays.size() + 1); removed != 0 && delays.size() > 1) {
          delays.erase(at(removed - 1));
        }
        delays.insert(at(position % (delays.size() + 1)), added.begin(), added.end());
        return delays;
      },
      draws(), draws(), known_candidates(candidates));
}

rc::Gen<Guidance> guidance(const CandidateDelays& candidates) {
  const auto make = [](const Delays& delays, std::uint32_t scatter) { return Guidance{delays, scatter}; };
  const rc::Gen<std::uint32_t> none = gen::just(0U);
  const rc::Gen<std::uint32_t> some = gen::weightedElement<std::uint32_t>({{3, 1}, {2, 2}, {1, 3}, {1, 5}});
  return gen::weightedOneOf<Guidance>({{3, gen::apply(make, combinations(candidates), none)},
                                       {2, gen::apply(make, mutants(candidates), none)},
                                       {1, gen::apply(make, known_candidates(candidates), some)},
                                       {3, gen::apply(make, gen::just(Delays()), some)}});
}

}  // namespace

class PlanGenerator::Generators {
 public:
  Generators(std::uint64_t seed, CandidateDelays& candidates, const Profile& profile)
      : random_(seed), candidates_(&candidates), profile_(&profile), guidance_(guidance(candidates)) {}

  GeneratedPlan next(Method method) {
    GeneratedPlan generated{{.method = method, .seed = generate(draws_)}};
    if (method == Method::sticky) generated.plan.parameter = generate(switch_bits_);
    if (method == Method::pct) generated.plan.parameter = generate(depths_);
    if (method == Method::surw) generated.data = profile_->walk(generate(draws_), generate(seldom_));
    if (method != Method::guided) return generated;

    const double odds = candidates_->untried() == 0
                            ? 0
                            : std::clamp(candidates_->promise(), kLeastCandidateOdds, kMostCandidateOdds);
    const bool tries_candidate = candidates_->has_cycle() || generate(percents_) < odds * 100;
    Guidance guidance = tries_candidate ? Guidance{new_candidates()} : generate(guidance_);
    guidance.delays.resize(std::min(guidance.delays.size(), kMaxDelays));
    generated.plan.parameter = guidance.scatter;
    for (const Delay& delay : guidance.delays) {
      generated.data.insert(generated.data.end(), {raw(delay.place), raw(delay.until), raw(delay.share)});
    }
    return generated;
  }

 private:
  template <class T>
  T generate(const rc::Gen<T>& generator) {
    return generator(rc::Random(random_.next())).value();
  }

  Delays new_candidates() {
    const std::size_t most =
        std::min(1 + candidates_->untried() / kCandidatesPerExtraDelay, kMostCandidatesAtOnce);
    Delays delays;
    for (std::size_t left = candidates_->has_cycle() ? 1 : 1 + generate(draws_) % most; left != 0; --left) {
      delays = joined(std::move(delays), candidates_->take(generate(draws_)));
    }
    return delays;
  }

  rc::Random random_;
  CandidateDelays* candidates_;
  const Profile* profile_;
  rc::Gen<Draw> draws_ = draws();
  rc::Gen<int> percents_ = gen::inRange(0, 100);
  rc::Gen<bool> seldom_ = gen::weightedElement<bool>({{4, false}, {1, true}});
  rc::Gen<std::uint32_t> switch_bits_ = gen::inRange(2U, 8U);
  rc::Gen<std::uint32_t> depths_ =
      gen::weightedElement<std::uint32_t>({{1, 1}, {3, 2}, {3, 3}, {2, 4}, {1, 6}});
  rc::Gen<Guidance> guidance_;
};

PlanGenerator::PlanGenerator(std::uint64_t seed, CandidateDelays& candidates, const Profile& profile)
    : generators_(std::make_unique<Generators>(seed, candidates, profile)) {}

PlanGenerator::~PlanGenerator() = default;

GeneratedPlan PlanGenerator::next(Method method) { return generators_->next(method); }

Delays delays_in(std::span<const std::uint64_t> data) {
  Delays delays;
  for (; data.size() >= Delay::kWords; data = data.subspan(Delay::kWords))
    delays.push_back(Delay::from(data));
  return delays;
}

}  // namespace reweave::replay

#include "replay/search/candidate_delays.h"

#include <algorithm>
#include <utility>

namespace reweave::replay {
namespace {

/// Bounds the supervisor's memory.
constexpr std::size_t kMostPairs = 1 << 16;
constexpr std::size_t kMostKept = 256;

constexpr double kFewPlaces = 8;

/// Of eight candidates, the kinds in turn: a delay stands for many orders at once, and a reversal is sure to
/// be new.
constexpr std::array<std::size_t, 8> kKindOdds{0, 0, 0, 0, 1, 1, 1, 2};

template <class T>
T remove_one(std::vector<T>& items, std::uint64_t draw) {
  std::swap(items[draw % items.size()], items.back());
  T item = std::move(items.back());
  items.pop_back();
  return item;
}

}  // namespace

bool CandidateDelays::add(std::span<const Pair> pairs) {
  const std::size_t known = pairs_.size();
  Delays cycle;
  for (const Pair& pair : pairs) {
    if (pairs_.size() == kMostPairs || !pairs_.emplace(pair.first, pair.second, pair.kind).second) continue;
    if (pair.kind == Pair::Kind::follows) {
      offer(Kind::delay, pair.first, Place::none);
      offer(Kind::repetition, pair.second, Place::none);
      offer(Kind::reversal, pair.first, pair.second);
      offer(Kind::repetition, pair.second, pair.first);
      continue;
    }
    // The pairs of one cycle come together, and have the same first place.
    if (!cycle.empty() && cycle.front().place != pair.first) cycles_.push_back(std::exchange(cycle, {}));
    for (const Delay delay : {Delay{pair.first}, Delay{pair.second}}) {
      if (cycle.size() < kMaxDelays && std::ranges::find(cycle, delay) == cycle.end()) cycle.push_back(delay);
    }
  }
  if (!cycle.empty()) cycles_.push_back(std::move(cycle));
  return pairs_.size() != known;
}

void CandidateDelays::offer(Kind kind, Place place, Place until) {
  if (!offered_.emplace(place, until).second) return;
  const Delay delay{place, until};
  untried_.at(raw(kind)).push_back(delay);
  if (until == Place::none) {
    delays_.push_back({delay});
  } else {
    overtakings_.push_back(delay);
  }
}

void CandidateDelays::keep(Delays delays) {
  if (delays.empty()) return;
  if (kept_.size() == kMostKept) kept_.erase(kept_.begin());
  kept_.push_back(std::move(delays));
}

std::size_t CandidateDelays::untried() const {
  return cycles_.size() + untried_[0].size() + untried_[1].size() + untried_[2].size();
}

double CandidateDelays::focus() const {
  const double fewness = std::min(1.0, kFewPlaces / static_cast<double>(delays_.size() + 1));
  return fewness * fewness;
}

Delays CandidateDelays::take(std::uint64_t draw) {
  if (has_cycle()) return delays_.emplace_back(remove_one(cycles_, draw));
  for (std::size_t offset = 0; offset < untried_.size(); ++offset) {
    Delays& delays = untried_.at((kKindOdds.at(draw % kKindOdds.size()) + offset) % untried_.size());
    if (!delays.empty()) return {remove_one(delays, draw / kKindOdds.size())};
  }
  return {};
}

Delays CandidateDelays::any(std::uint64_t draw) const {
  if (draw % 2 == 0 && !overtakings_.empty()) return {overtakings_[draw / 2 % overtakings_.size()]};
  return delays_.empty() ? Delays() : delays_[draw / 2 % delays_.size()];
}

Delays CandidateDelays::kept(std::uint64_t draw) const {
  if (kept_.empty()) return {};
  return kept_[std::max(draw % kept_.size(), draw / kept_.size() % kept_.size())];
}

}  // namespace reweave::replay

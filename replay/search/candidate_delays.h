// What the guided strategy knows of a program, and has yet to try.
//
// Two operations that raced for an object give candidates: delay either for as long as possible, or let
// either overtake the other. A cycle in the order of locks gives one that delays every task at its inner
// lock. Each candidate is tried once. After that its delays are material for combinations.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "engine/protocol/guidance.h"

namespace reweave::replay {

using Delays = std::vector<Delay>;

/// Wherever a method takes a `draw`, any random number will do.
class CandidateDelays {
 public:
  /// Takes the pairs that one plan reached, and says whether any was new.
  bool add(std::span<const Pair> pairs);

  /// Remembers a plan that reached something new.
  void keep(Delays delays);

  [[nodiscard]] bool has_cycle() const { return !cycles_.empty(); }
  [[nodiscard]] std::size_t untried() const;

  /// From 0 to 1: what a candidate is worth. Where few places race, each is likely to matter and all are soon
  /// tried. One among hundreds is no better than chance.
  [[nodiscard]] double focus() const;
  /// focus() while any candidate is untried, and then 0.
  [[nodiscard]] double promise() const { return untried() == 0 ? 0 : focus(); }

  /// Removes a candidate. Empty if none is untried.
  Delays take(std::uint64_t draw);

  /// The delays of any candidate, tried or not. Empty if there is none.
  [[nodiscard]] Delays any(std::uint64_t draw) const;

  /// The delays of a plan that was kept, more likely a late one. Empty if there is none.
  [[nodiscard]] Delays kept(std::uint64_t draw) const;

 private:
  enum class Kind : std::uint8_t { delay, reversal, repetition };
  void offer(Kind kind, Place place, Place until);

  std::set<std::tuple<Place, Place, Pair::Kind>> pairs_;
  std::set<std::pair<Place, Place>> offered_;
  std::vector<Delays> cycles_;
  std::array<Delays, 3> untried_;  ///< By kind.
  std::vector<Delays> delays_;     ///< The cycles too.
  Delays overtakings_;
  std::vector<Delays> kept_;
};

}  // namespace reweave::replay

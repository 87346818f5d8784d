// What the guided strategy knows of a program, and has yet to try.
//
// Two operations that raced for an object give leads: hold either back for as long as possible, or let either
// overtake the other. A cycle in the order of locks gives one that holds every task at its inner lock. Each
// lead is tried once. After that its holds are material for combinations.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "engine/protocol/guidance.h"

namespace reweave::replay {

using Holds = std::vector<Hold>;

/// Wherever a method takes a `draw`, any random number will do.
class Leads {
 public:
  /// Takes the pairs that one plan reached, and says whether any was new.
  bool add(std::span<const Pair> pairs);

  /// Remembers a plan that reached something new.
  void keep(Holds holds);

  [[nodiscard]] bool has_cycle() const { return !cycles_.empty(); }
  [[nodiscard]] std::size_t untried() const;

  /// From 0 to 1: what a lead is worth. Where few places race, each is likely to matter and all are soon
  /// tried. One among hundreds is no better than chance.
  [[nodiscard]] double focus() const;
  /// The same, while any lead is untried.
  [[nodiscard]] double promise() const { return untried() == 0 ? 0 : focus(); }

  /// Removes a lead. Empty if none is untried.
  Holds take(std::uint64_t draw);

  /// The holds of any lead, tried or not. Empty if there is none.
  [[nodiscard]] Holds any(std::uint64_t draw) const;

  /// The holds of a plan that was kept, more likely a late one. Empty if there is none.
  [[nodiscard]] Holds kept(std::uint64_t draw) const;

 private:
  enum class Kind : std::uint8_t { delay, reversal, repetition };
  void offer(Kind kind, Place place, Place until);

  std::set<std::tuple<Place, Place, Pair::Kind>> pairs_;
  std::set<std::pair<Place, Place>> offered_;
  std::vector<Holds> cycles_;
  std::array<Holds, 3> untried_;  ///< By kind.
  std::vector<Holds> delays_;     ///< The cycles too.
  Holds overtakings_;
  std::vector<Holds> kept_;
};

}  // namespace reweave::replay

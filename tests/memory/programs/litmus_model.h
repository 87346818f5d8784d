// The outcomes that C++20 allows a litmus test, found by trying every execution against the standard's
// axioms. It shares nothing with the engine's model. Load buffering is ruled out, as in RC11 (Lahav et al.,
// 2017).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <vector>

namespace litmus {

inline constexpr int kLocations = 2;
inline constexpr std::size_t kMostOperations = 10;

enum class Kind : std::uint8_t { load, store, exchange, compare_exchange, fence };

/// Operation `n` writes the value n + 1, and every location starts as 0.
struct Operation {
  int thread = 0;
  Kind kind{};
  int location = 0;
  int order = __ATOMIC_RELAXED;
  int expected = 0;  ///< Of a compare-exchange, which fails with relaxed order.
};

/// Each thread's operations are in its order.
using Test = std::vector<Operation>;

/// What each operation read, or else 0, and then the last value of each location.
using Outcome = std::array<std::uint8_t, kMostOperations + kLocations>;

/// Between the operations of a test: a row of bits for each.
struct Relation {
  std::array<std::uint16_t, kMostOperations> rows{};

  void add(std::size_t from, std::size_t to) { rows[from] |= 1U << to; }
  [[nodiscard]] bool has(std::size_t from, std::size_t to) const { return (rows[from] >> to & 1U) != 0; }

  Relation operator|(Relation other) const {
    for (std::size_t from = 0; from < kMostOperations; ++from) other.rows[from] |= rows[from];
    return other;
  }

  /// This one, and then `next`.
  Relation operator*(const Relation& next) const {
    Relation both;
    for (std::size_t from = 0; from < kMostOperations; ++from) {
      for (std::size_t by = 0; rows[from] >> by != 0; ++by)
        both.rows[from] |= has(from, by) ? next.rows[by] : 0;
    }
    return both;
  }

  [[nodiscard]] Relation transitive() const {
    Relation closed = *this;
    for (std::size_t by = 0; by < kMostOperations; ++by) {
      for (std::uint16_t& row : closed.rows) row |= (row >> by & 1U) != 0 ? closed.rows[by] : 0;
    }
    return closed;
  }

  [[nodiscard]] bool is_irreflexive() const {
    for (std::size_t at = 0; at < kMostOperations; ++at) {
      if (has(at, at)) return false;
    }
    return true;
  }
  [[nodiscard]] bool is_acyclic() const { return transitive().is_irreflexive(); }
};

class Model {
 public:
  explicit Model(const Test& test) : test_(test) {
    for (std::size_t second = 0; second < test.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        if (test[first].thread == test[second].thread) sequenced_.add(first, second);
      }
    }
    choose_writers(0);
  }

  std::set<Outcome> allowed;
  std::set<Outcome> sequentially_consistent;

 private:
  static constexpr int kInitial = -1;

  [[nodiscard]] bool reads(std::size_t at) const {
    return test_[at].kind != Kind::store && test_[at].kind != Kind::fence;
  }

  [[nodiscard]] int order_of(std::size_t at) const {
    return test_[at].kind == Kind::compare_exchange && !writes_[at] ? __ATOMIC_RELAXED : test_[at].order;
  }

  /// Relates each operation for which `holds` does to itself.
  template <class Predicate>
  [[nodiscard]] Relation where(Predicate holds) const {
    Relation identity;
    for (std::size_t at = 0; at < test_.size(); ++at) {
      if (holds(at)) identity.add(at, at);
    }
    return identity;
  }

  void choose_writers(std::size_t at) {
    if (at == test_.size()) return choose_modification_order(0);
    for (const bool writes : {false, true}) {
      const Kind kind = test_[at].kind;
      if (kind != Kind::compare_exchange && writes != (kind == Kind::store || kind == Kind::exchange))
        continue;
      writes_[at] = writes;
      choose_writers(at + 1);
    }
  }

  void choose_modification_order(int location) {
    if (location == kLocations) return choose_sources(0);
    std::vector<int>& order = modifications_[location];
    order.assign(1, kInitial);
    for (std::size_t at = 0; at < test_.size(); ++at) {
      if (writes_[at] && test_[at].location == location) order.push_back(static_cast<int>(at));
    }
    do {
      choose_modification_order(location + 1);
    } while (std::next_permutation(order.begin() + 1, order.end()));
  }

  /// `places_` is where in the modification order an operation writes, or else reads.
  void choose_sources(std::size_t at) {
    if (at == test_.size()) return judge();
    const Operation& operation = test_[at];
    if (operation.kind == Kind::fence) return choose_sources(at + 1);
    const std::vector<int>& order = modifications_[operation.location];
    for (std::size_t place = 0; place < order.size(); ++place) {
      if (writes_[at] && order[place] != static_cast<int>(at)) continue;
      places_[at] = place;
      sources_[at] = order[place - (writes_[at] ? 1 : 0)];
      const bool finds_expected = sources_[at] + 1 == operation.expected;
      if (operation.kind != Kind::compare_exchange || finds_expected == writes_[at]) choose_sources(at + 1);
    }
  }

  /// "Coherence-ordered before", of [atomics.order].
  [[nodiscard]] Relation coherence_order() const {
    Relation before;
    const auto rank = [this](std::size_t at) { return (2 * places_[at]) + (writes_[at] ? 0 : 1); };
    for (std::size_t first = 0; first < test_.size(); ++first) {
      for (std::size_t second = 0; second < test_.size(); ++second) {
        if (test_[first].kind != Kind::fence && test_[second].kind != Kind::fence &&
            test_[first].location == test_[second].location && rank(first) < rank(second)) {
          before.add(first, second);
        }
      }
    }
    return before;
  }

  void judge() {
    Relation reads_from;
    Outcome outcome{};
    for (std::size_t at = 0; at < test_.size(); ++at) {
      if (!reads(at) || sources_[at] == kInitial) continue;
      reads_from.add(sources_[at], at);
      outcome[at] = sources_[at] + 1;
    }
    for (int location = 0; location < kLocations; ++location)
      outcome[kMostOperations + location] = modifications_[location].back() + 1;
    const Relation coherence = coherence_order();
    if ((sequenced_ | coherence).is_acyclic()) sequentially_consistent.insert(outcome);
    if ((sequenced_ | reads_from).is_acyclic() && is_consistent(reads_from, coherence))
      allowed.insert(outcome);
  }

  [[nodiscard]] bool is_consistent(const Relation& reads_from, const Relation& coherence) const {
    const Relation all = where([](std::size_t) { return true; });
    const Relation fences = where([this](std::size_t at) { return test_[at].kind == Kind::fence; });
    const Relation seq_cst = where([this](std::size_t at) { return order_of(at) == __ATOMIC_SEQ_CST; });
    const Relation releases = where([this](std::size_t at) { return order_of(at) >= __ATOMIC_RELEASE; });
    const Relation acquires = where([this](std::size_t at) {
      return order_of(at) != __ATOMIC_RELAXED && order_of(at) != __ATOMIC_RELEASE;
    });
    // A release sequence goes on through updates, which are the operations that both read and are read.
    const Relation synchronises = releases * (all | (fences * sequenced_)) * reads_from.transitive() *
                                  (all | (sequenced_ * fences)) * acquires;
    const Relation happens = (sequenced_ | synchronises).transitive();
    if (!(happens * coherence).is_irreflexive()) return false;
    const Relation strongly_happens =
        (sequenced_ | (seq_cst * synchronises * seq_cst) | (sequenced_ * happens * sequenced_)).transitive();
    const Relation by_coherence = (all | (fences * happens)) * coherence * (all | (happens * fences));
    return (seq_cst * (strongly_happens | by_coherence) * seq_cst).is_acyclic();
  }

  Test test_;
  Relation sequenced_;
  std::array<bool, kMostOperations> writes_{};
  std::array<int, kMostOperations> sources_{};
  std::array<std::size_t, kMostOperations> places_{};
  std::array<std::vector<int>, kLocations> modifications_;
};

}  // namespace litmus

// The part of an exhaustive search that one lane holds: a path through the tree of schedules.
//
// The supervisor writes a path. Each run follows it, extends it to the end of the program, and notes at its
// nodes which other moves need trying; the next run takes the deepest of those. So a batch needs no word from
// the supervisor, and it does not matter whether its runs share a process. docs/exhaustive.md has the method.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>

#include "engine/protocol/lane.h"

namespace reweave::exploration {

/// The most steps, and the most nodes, of a run that can be searched.
inline constexpr std::uint32_t kMaxDepth = 1 << 16;
/// Counts every task that a run starts.
inline constexpr std::uint32_t kMaxSearchedTasks = 255;
inline constexpr std::uint32_t kUnbounded = std::numeric_limits<std::uint32_t>::max();

/// What can happen at a node: a task's next step, a late move of the clock, or at a choice the number of an
/// alternative.
enum class Move : std::uint16_t { clock = kMaxSearchedTasks, none };

constexpr Move move_of(TaskId task) { return static_cast<Move>(raw(task)); }
constexpr TaskId task_of(Move move) { return static_cast<TaskId>(raw(move)); }

class MoveSet {
 public:
  MoveSet() = default;
  explicit MoveSet(Move only) { add(only); }

  void add(Move move) { words_[raw(move) / kBits] |= bit(move); }
  void remove(Move move) { words_[raw(move) / kBits] &= ~bit(move); }
  [[nodiscard]] bool has(Move move) const { return (words_[raw(move) / kBits] & bit(move)) != 0; }
  [[nodiscard]] bool empty() const { return first() == Move::none; }

  /// The lowest, or Move::none.
  [[nodiscard]] Move first() const {
    for (std::size_t index = 0; index < words_.size(); ++index) {
      if (words_[index] != 0) return static_cast<Move>((index * kBits) + std::countr_zero(words_[index]));
    }
    return Move::none;
  }

  template <class Action>
  void for_each(Action action) const {
    for (std::size_t index = 0; index < words_.size(); ++index) {
      for (std::uint64_t left = words_[index]; left != 0; left &= left - 1) {
        action(static_cast<Move>((index * kBits) + std::countr_zero(left)));
      }
    }
  }

  [[nodiscard]] std::uint64_t fold_into(std::uint64_t hash) const {
    for (const std::uint64_t word : words_) hash = fold(hash, word);
    return hash;
  }

  MoveSet& operator|=(const MoveSet& other) {
    for (std::size_t index = 0; index < words_.size(); ++index) words_[index] |= other.words_[index];
    return *this;
  }
  friend MoveSet operator|(MoveSet set, const MoveSet& other) { return set |= other; }
  friend MoveSet operator-(MoveSet set, const MoveSet& other) {
    for (std::size_t index = 0; index < set.words_.size(); ++index) set.words_[index] &= ~other.words_[index];
    return set;
  }
  friend MoveSet operator&(const MoveSet& set, const MoveSet& other) { return set - (set - other); }

 private:
  static constexpr std::size_t kBits = 64;
  static std::uint64_t bit(Move move) { return std::uint64_t{1} << (raw(move) % kBits); }

  std::array<std::uint64_t, raw(Move::none) / kBits> words_{};
};

/// An object, numbered as the search first sees it, so that two runs agree on all that were seen in the part
/// that they share. The kernel is one object, which every descriptor and system call touches.
enum class SearchObject : std::uint32_t { kernel = 0, none = 0xffffffff };

struct Touch {
  SearchObject object = SearchObject::none;
  Access access = Access::none;
};

/// What a move was seen to touch. Until a later step conflicts with it, trying it again shows nothing new.
struct Footprint {
  enum class Reach : std::uint8_t { listed, any_object, every_step };

  Reach reach = Reach::every_step;
  std::uint8_t size = 0;
  /// Runs that part at this node number later objects differently, so all from this one on count as one.
  SearchObject first_unseen = SearchObject::none;
  std::array<Touch, 12> touches{};

  [[nodiscard]] std::span<const Touch> listed() const { return {touches.data(), size}; }

  void add(Touch touch) {
    touch.object = std::min(touch.object, first_unseen);
    for (Touch& known : std::span(touches.data(), size)) {
      if (known.object != touch.object) continue;
      known.access = std::max(known.access, touch.access);
      return;
    }
    if (size < touches.size()) {
      touches[size++] = touch;
    } else {
      reach = std::max(reach, Reach::any_object);
    }
  }

  [[nodiscard]] bool conflicts_with(std::span<const Touch> step) const {
    if (reach != Reach::listed) return reach == Reach::every_step || !step.empty();
    return std::ranges::any_of(step, [this](Touch touch) {
      return std::ranges::any_of(listed(), [&](Touch known) {
        return known.object == std::min(touch.object, first_unseen) && conflict(known.access, touch.access);
      });
    });
  }
};

/// A move that has been tried at a node, or is being tried.
struct Branch {
  Move move = Move::none;
  /// If not 0, the task's last so many steps, this one included, are an iteration of a loop that changed
  /// nothing.
  std::uint32_t idle_steps = 0;
  Footprint footprint;
};

struct Node {
  /// Of what could happen here. A run that finds something else has diverged.
  std::uint64_t fingerprint = 0;
  MoveSet wanted;
  MoveSet started;  ///< By any lane.
  /// Its branches follow those of the node before, and end here. The last is the one that the path takes.
  std::uint32_t branches_end = 0;

  /// A move that is still to be tried, or Move::none.
  [[nodiscard]] Move open() const { return (wanted - started).first(); }
};

enum class Reduction : std::uint8_t {
  source_sets,  ///< One run for each order of conflicting operations. Knows no bound on preemptions.
  bounded,      ///< Leaves out a schedule only for an equivalent one that has no more preemptions.
  none,         ///< Every order of the steps that operate on an object. For checking the others.
};

struct Bounds {
  std::uint32_t preemptions = kUnbounded;
  std::uint32_t spurious_wakeups = 1;
  std::uint32_t late_timers = 1;       ///< Under Clock::late.
  std::uint32_t other_departures = 1;  ///< Of each other kind in choice.h.
};

/// Reasons why finishing the tree would not cover every schedule.
enum class Gap : std::uint8_t {
  diverged,
  too_long,
  too_many_tasks,
  hidden_loop,
  hidden_atomics,
  clock_advanced,
  outside,
  unmodelled,
  cut_short,
  muted_sites,
};
inline constexpr std::uint8_t kGaps = raw(Gap::muted_sites) + 1;

/// What the runs of a batch, or of a whole search, have met with.
struct Observations {
  std::uint32_t gaps = 0;
  std::uint32_t bounded_kinds = 0;  ///< A bit for each ChoiceKind that met Bounds::other_departures.
  bool met_bound = false;           ///< A schedule was left out for its preemptions.

  void add(Gap gap) { gaps |= 1U << raw(gap); }
  void add(const Observations& other) {
    gaps |= other.gaps;
    bounded_kinds |= other.bounded_kinds;
    met_bound = met_bound || other.met_bound;
  }
  [[nodiscard]] bool has(Gap gap) const { return (gaps & (1U << raw(gap))) != 0; }
};

struct Exploration {
  Reduction reduction;
  Bounds bounds;
  /// A run with fewer preemptions than this was made under an earlier bound.
  std::uint32_t least_new_preemptions;
  /// Other lanes may be working at the nodes before this one, so the lane starts no move there.
  std::uint32_t floor;
  /// Whether the path is one that has yet to be run. Otherwise it is that of the last run.
  bool primed;
  /// Set while a run is using the path, and left set by one that is killed.
  bool in_use;
  std::uint64_t abandoned;  ///< Runs of this batch that passed, and showed no new order.
  Observations observations;
  /// Hashes of the places where a task has been seen to come round a loop in the same state.
  Table<std::uint64_t, 1024> loop_places;
  Table<Node, kMaxDepth> nodes;
  Table<Branch, std::size_t{16} * kMaxDepth> branches;

  Node& node_at(std::uint32_t index) { return nodes.items[index]; }
  /// The branch that the path takes at a node.
  Branch& branch_at(std::uint32_t index) { return branches.items[node_at(index).branches_end - 1]; }
};

/// It takes the place of the lane's findings.
inline Exploration& exploration_in(Lane& lane) {
  static_assert(sizeof(Exploration) <= sizeof lane.findings.items);
  return *reinterpret_cast<Exploration*>(lane.findings.items.data());
}

inline const Exploration& exploration_in(const Lane& lane) {
  return *reinterpret_cast<const Exploration*>(lane.findings.items.data());
}

}  // namespace reweave::exploration

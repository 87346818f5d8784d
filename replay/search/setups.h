// Gives each plan its set-up, and tells it where lateness may fall.
//
// It varies only what the runs so far have met, so a kind that the program does not use costs it no runs.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/base/random_source.h"
#include "engine/protocol/lane.h"

namespace reweave::replay {

/// The numbers of CPUs that a program is told of, beside the real one.
inline constexpr std::array<std::uint32_t, 3> kCpuCounts{2, 4, 8};

/// What a campaign's runs may differ in.
struct SetupScope {
  bool is_varied = true;         ///< False for an exhaustive search, which varies only lateness.
  bool is_whole_program = true;  ///< A body under reweave::explore has no steps of set-up, and no layout.
  /// Nothing else has prepared for the run, so it could as well have started at any time within a day.
  bool may_start_later = true;
};

class Setups {
 public:
  Setups(const SetupScope& scope, std::uint64_t seed) : scope_(scope), random_(seed) {}

  /// Completes the plans that a planner has written into `lane`, and splits those that span set-ups.
  void assign(Lane& lane);

  /// From now on no run is spared the lateness that its settings allow.
  void make_every_run_late() { is_always_late_ = true; }

  /// The lane is back.
  void learn(const Lane& lane);

  /// The kinds that were met, and could differ between the runs that were planned.
  [[nodiscard]] VariationSet varied(const Settings& settings) const;
  /// The kinds that were met, and that the settings keep the same.
  [[nodiscard]] VariationSet turned_off(const Settings& settings) const;
  /// The kinds that were met, and that a library had seen too early. See Tally::seen_early.
  [[nodiscard]] VariationSet seen_early() const { return met_ & seen_early_; }

 private:
  [[nodiscard]] VariationSet free_kinds(const Settings& settings) const;
  void renew(const Settings& settings);
  Nanoseconds draw_clock_offset(const Settings& settings);

  SetupScope scope_;
  engine::RandomSource random_;
  bool is_always_late_ = false;

  // What the runs have shown.
  std::uint64_t runs_ = 0;
  VariationSet met_;
  VariationSet seen_early_;
  bool has_spawned_ = false;
  std::uint64_t setup_steps_ = 0;
  std::uint64_t setup_pages_ = 0;
  std::uint64_t later_steps_ = 0;
  std::vector<VirtualTime> readings_;  ///< Of the time of day, in a recent run.

  Plan current_;                 ///< Only its members about the set-up count.
  std::uint64_t runs_left_ = 0;  ///< With that set-up.
  std::uint64_t planned_ = 0;    ///< Varied runs.
};

/// `settings` with the ordinary value for each part of the set-up whose kind is turned off.
Settings with_only_allowed_setup(Settings settings);

}  // namespace reweave::replay

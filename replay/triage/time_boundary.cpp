#include "replay/triage/time_boundary.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "report/analysis/frames.h"

namespace reweave::replay {
namespace {

struct TimeUnit {
  Nanoseconds length;
  /// In every time zone, the unit begins at a multiple of this.
  Nanoseconds alignment;
  Topic name;
};

constexpr auto kTimeUnits = std::to_array<TimeUnit>({
    {std::chrono::seconds(1), std::chrono::seconds(1), Topic::the_second},
    {std::chrono::minutes(1), std::chrono::minutes(1), Topic::the_minute},
    {std::chrono::hours(1), std::chrono::minutes(15), Topic::the_hour},
    {std::chrono::hours(24), std::chrono::minutes(15), Topic::the_day},
});

/// A long run crosses many seconds.
constexpr int kMostCrossings = 4;

/// One boundary, which is moved by starting the run earlier or later. Gap `n` lies just before reading `n`,
/// and the last gap after all readings.
class Crossing {
 public:
  Crossing(Retrials& retrials, const TimeUnit& unit, std::size_t gap)
      : retrials_(&retrials),
        readings_(retrials.failure().live.clock_readings),
        original_(retrials.original()),
        unit_(unit.length),
        gap_(gap),
        boundary_(reading(gap) / unit.alignment * unit.alignment) {}

  /// The two readings between which the boundary has to lie, if it is what matters.
  std::optional<std::pair<std::size_t, std::size_t>> limits() {
    // A failure that needs one exact reading, as a seed does, would not come again at the next boundary.
    const Nanoseconds next = unit_ < kTimeUnits.back().length ? unit_ : Nanoseconds{};
    if (!retrials_->fails(with_boundary_in(gap_, next)) || !retrials_->passes(with_boundary_in(0)) ||
        !retrials_->passes(with_boundary_in(readings_.size())))
      return std::nullopt;
    return std::pair(furthest_failing(0) - 1, furthest_failing(readings_.size()));
  }

 private:
  [[nodiscard]] Nanoseconds reading(std::size_t index) const {
    return original_.settings.first_reading() + readings_[index].time.time_since_epoch();
  }

  [[nodiscard]] Variant with_boundary_in(std::size_t gap, Nanoseconds later = {}) const {
    Variant variant = original_;
    Nanoseconds& offset = variant.settings.setup.clock_offset;
    offset += boundary_ - (gap < readings_.size() ? reading(gap) : reading(gap - 1) + Nanoseconds(1));
    offset = (offset % unit_ + unit_) % unit_ + later;
    return variant;
  }

  /// Bisects between the gap that is known to fail and one that passes.
  std::size_t furthest_failing(std::size_t passes) {
    std::size_t fails = gap_;
    for (std::size_t gap = std::midpoint(fails, passes); gap != fails; gap = std::midpoint(fails, passes))
      (retrials_->fails(with_boundary_in(gap)) ? fails : passes) = gap;
    return fails;
  }

  Retrials* retrials_;
  std::span<const ClockReading> readings_;
  Variant original_;
  Nanoseconds unit_;
  std::size_t gap_;
  Nanoseconds boundary_;
};

}  // namespace

std::optional<recorder::Message> explain_time_boundary(Retrials& retrials) {
  const recorder::Run& failure = retrials.failure();
  const std::vector<ClockReading>& readings = failure.live.clock_readings;
  const TimeUnit& unit = *std::find_if(kTimeUnits.begin(), kTimeUnits.end() - 1, [&](const TimeUnit& one) {
    return failure.settings.setup.clock_offset < one.length;
  });
  const auto period_of = [&](const ClockReading& reading) {
    return (failure.settings.first_reading() + reading.time.time_since_epoch()) / unit.alignment;
  };
  int tries_left = kMostCrossings;
  // The latest crossing is the nearest to the failure.
  for (std::size_t gap = readings.size(); gap-- > 1 && tries_left != 0;) {
    if (period_of(readings[gap - 1]) == period_of(readings[gap])) continue;
    --tries_left;
    const auto limits = Crossing(retrials, unit, gap).limits();
    if (!limits) continue;
    report::Backtraces backtraces(failure.trace);
    return message(Topic::fails_at_boundary, recorder::Message{unit.name},
                   backtraces.of(readings[limits->first].stack).place().where,
                   backtraces.of(readings[limits->second].stack).place().where);
  }
  return std::nullopt;
}

}  // namespace reweave::replay

// The kinds of choice that a run makes, apart from which task goes next.
//
// A choice takes one of several alternatives, and alternative 0 is always the ordinary outcome: on time,
// whole, the longest waiter. To add a kind, append an enumerator and its row here, and call engine::choose
// where the program could see either outcome. Search, shrinking, replay, schedule files and reports all work
// from the row.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/protocol/ids.h"
#include "engine/protocol/variation.h"

namespace reweave {

/// Recordings store these numbers, so enumerators are only ever appended.
enum class ChoiceKind : std::uint8_t {
  waiter,
  select,
  input,
  spurious_wakeup,
  late_timer,
  custom,
  partial_send,
  listener,
  stale_read,
  early_store,
  spurious_failure,
  listing_order,
  coarse_dates
};

enum class ChoiceRole : std::uint8_t {
  /// Every alternative is as usual as the first. A search draws them evenly, or tries them all.
  even,
  /// An alternative other than 0 is a departure: something that a machine does only now and then. A run has
  /// few, shrinking removes those that the failure does not need, and the report points out the rest.
  departure,
  /// Nothing is chosen. The value came from outside, and a replay repeats it.
  observation,
};

struct ChoiceTraits {
  ChoiceKind kind{};
  ChoiceRole role{};
  /// Names the kind in a schedule file. A task's choices are counted for each keyword, so that a new kind
  /// shifts no number in an older file. The kinds of format version 1 have none, and so share one count.
  std::string_view keyword;
  /// As in "at most 1 spurious wakeup" and "passes without the spurious wakeup of main".
  std::string_view noun;
  /// The line in a report. It may use {value} (the alternative), {number} (the same, from 1), {count} (of
  /// alternatives), {object} (of the step) and {time}.
  std::string_view phrase;
  /// What to do about a failure that has such a departure, if there is general advice.
  std::string_view advice;
  /// Whichever alternative is taken, the step touches the same objects. Exhaustive search then needs fewer
  /// runs. False is always safe.
  bool keeps_footprint = false;
  /// The strategy makes it while it picks a task, and no task calls engine::choose. Only its departures are
  /// in a trace (see Event::choice), and a schedule gives each by its place among the `run` directives.
  bool is_between_steps = false;
  /// What turns it off, and stands for it in the report of a pass.
  std::optional<Variation> variation;
  /// The most departures of this kind that a random run makes. Each further one is half as likely.
  std::uint8_t most_in_run = 2;
  /// False if exhaustive search takes only alternative 0, and says so. Its random runs then try the others.
  bool is_searched = true;

  /// Older recordings lack the ordinary outcomes of a later kind. So these stay out of the trace hash, and a
  /// replay assumes one wherever its recording is silent.
  [[nodiscard]] constexpr bool is_in_every_recording() const { return keyword.empty(); }
};

inline constexpr std::string_view kMemoryOrderAdvice =
    "The memory orders of these atomics allow that. Strengthen them or add a fence, and check the change "
    "with "
    "`reweave verify`. To search as if every load saw the latest store, use --memory sc.";

inline constexpr auto kChoiceTraits = std::to_array<ChoiceTraits>({
    {.kind = ChoiceKind::waiter,
     .role = ChoiceRole::even,
     .noun = "waiter",
     .phrase = "picks waiter {number} of {count}",
     .keeps_footprint = true},
    {.kind = ChoiceKind::select,
     .role = ChoiceRole::even,
     .noun = "ready case",
     .phrase = "picks ready case {number} of {count}"},
    {.kind = ChoiceKind::input,
     .role = ChoiceRole::observation,
     .noun = "observation",
     .phrase = "observes {value} outside"},
    {.kind = ChoiceKind::spurious_wakeup,
     .role = ChoiceRole::departure,
     .keyword = "wake",
     .noun = "spurious wakeup",
     .phrase = "SPURIOUS WAKEUP on {object}",
     .is_between_steps = true,
     .variation = Variation::spurious_wakeups},
    {.kind = ChoiceKind::late_timer,
     .role = ChoiceRole::departure,
     .keyword = "late",
     .noun = "late timer",
     .phrase = "clock reaches {time}, tasks LATE",
     .advice =
         "Time passed while a task still had work, as on a loaded machine. Wait for the event itself, or "
         "handle a timer that comes before it.",
     .is_between_steps = true,
     .variation = Variation::lateness},
    {.kind = ChoiceKind::custom,
     .role = ChoiceRole::departure,
     .keyword = "custom",
     .noun = "custom choice",
     .phrase = "CHOOSE({count}) returns {value}",
     .variation = Variation::custom,
     .most_in_run = 8},
    {.kind = ChoiceKind::partial_send,
     .role = ChoiceRole::departure,
     .keyword = "parts",
     .noun = "partial delivery",
     .phrase = "DELIVERS IN PARTS, {value} of {count} at first",
     .advice = "A large send on a stream can reach its receiver in parts. Read until the whole message has "
               "come, and let one task send at a time.",
     .variation = Variation::streams},
    {.kind = ChoiceKind::listener,
     .role = ChoiceRole::even,
     .keyword = "listener",
     .noun = "listener",
     .phrase = "reaches socket {number} of {count} that share the port",
     .variation = Variation::streams},
    // The alternatives of these two go back along the stores of an atomic. See engine/memory/weak_memory.h.
    {.kind = ChoiceKind::stale_read,
     .role = ChoiceRole::departure,
     .keyword = "stale",
     .noun = "stale read",
     .phrase = "STALE READ of {object}",
     .advice = kMemoryOrderAdvice,
     .variation = Variation::weak_memory,
     .most_in_run = 4,
     .is_searched = false},
    {.kind = ChoiceKind::early_store,
     .role = ChoiceRole::departure,
     .keyword = "reorder",
     .noun = "reordered store",
     .phrase = "REORDERED STORE to {object}",
     .advice = kMemoryOrderAdvice,
     .variation = Variation::weak_memory,
     .is_searched = false},
    {.kind = ChoiceKind::spurious_failure,
     .role = ChoiceRole::departure,
     .keyword = "fail",
     .noun = "spurious failure",
     .phrase = "SPURIOUS FAILURE on {object}",
     .advice =
         "compare_exchange_weak may fail although the value matches, so the code must be ready to try again.",
     .variation = Variation::weak_memory,
     .is_searched = false},
    {.kind = ChoiceKind::listing_order,
     .role = ChoiceRole::departure,
     .keyword = "listing",
     .noun = "reordered listing",
     .phrase = "FOLDERS ARE LISTED IN ANOTHER ORDER",
     .advice = "The order in which a folder is listed differs between file systems. Sort the names.",
     .variation = Variation::files},
    {.kind = ChoiceKind::coarse_dates,
     .role = ChoiceRole::departure,
     .keyword = "dates",
     .noun = "coarse file date",
     .phrase = "FILE DATES LAG BY UP TO 4 ms",
     .advice =
         "Linux dates files by a clock that ticks every few milliseconds. So two writes can get one date, "
         "and a date can be earlier than a reading of the clock before it.",
     .variation = Variation::files},
});
inline constexpr std::size_t kChoiceKinds = kChoiceTraits.size();

constexpr const ChoiceTraits& traits_of(ChoiceKind kind) { return kChoiceTraits[raw(kind)]; }

/// The first kind with the same keyword, under which a task's choices of `kind` are counted.
constexpr ChoiceKind counted_as(ChoiceKind kind) {
  return traits_of(kind).keyword.empty() ? ChoiceKind::waiter : kind;
}

struct Choice {
  ChoiceKind kind{};
  std::uint64_t alternative = 0;

  [[nodiscard]] constexpr bool is_departure() const {
    return alternative != 0 && traits_of(kind).role == ChoiceRole::departure;
  }
  bool operator==(const Choice&) const = default;
};

static_assert(kChoiceKinds <= 16, "an event has four bits for the kind");
static_assert(
    [] {
      for (std::size_t index = 0; index < kChoiceKinds; ++index) {
        const ChoiceTraits& row = kChoiceTraits[index];
        if (raw(row.kind) != index || row.keyword.empty() != (row.kind <= ChoiceKind::input)) return false;
        for (std::size_t earlier = 0; earlier < index; ++earlier) {
          if (!row.keyword.empty() && kChoiceTraits[earlier].keyword == row.keyword) return false;
        }
      }
      return true;
    }(),
    "the rows follow the order of ChoiceKind, and each new one has a keyword of its own");

}  // namespace reweave

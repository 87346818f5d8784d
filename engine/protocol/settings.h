// Everything besides the schedule that decides what a run does. A recording keeps all of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "engine/protocol/ids.h"
#include "engine/protocol/variation.h"
#include "reweave/verdict.h"

namespace reweave {

/// The version of the stored formats that this release writes, and the newest that it reads.
inline constexpr std::uint32_t kFormatVersion = 2;

/// A task that seems only to be computing gets this many times the hang timeout.
inline constexpr int kLongComputeFactor = 10;

/// Tasks that only sleep get this many times the hang timeout, in virtual time.
inline constexpr int kSleepFactor = 3600;

/// The Settings::patience of a hurried clock.
inline constexpr std::uint32_t kHurried = 0;

/// The clock counts nanoseconds in 64 bits, which end in 2262. This is the start of 2200.
inline constexpr std::chrono::seconds kLatestStart{7'258'118'400};

/// Long enough to overtake a sleep that stands in for synchronisation, and too short for a timeout of
/// seconds.
inline constexpr std::chrono::milliseconds kDefaultMaxLate{250};

/// What a program may see before its first spawn, and is varied all the same. A search draws it all from
/// `seed`, and shrinking resets each member that a failure does not need. Zero is the ordinary value.
struct Setup {
  /// Also decides the random bytes and, in a search, the choices before the first spawn.
  std::uint64_t seed = 0;
  std::uint64_t layout_seed = 0;  ///< See kernel/host/layout.h.
  Nanoseconds clock_offset{};     ///< Added to Settings::start_time. Less than kMostClockOffset.
  std::uint32_t cpus = 0;         ///< In place of Settings::cpus.

  bool operator==(const Setup&) const = default;
};

inline constexpr std::chrono::hours kMostClockOffset{25};
/// The range of Settings::process_id. It lies above every real ID, and its numbers have seven digits, as
/// those may.
inline constexpr std::int32_t kFirstProcessId = (1 << 22) + 2;
inline constexpr std::int32_t kLastProcessId = 9'000'000;

struct Settings {
  Clock clock = Clock::relaxed;
  Races races = Races::fail;
  /// The number of CPUs that the program is told of.
  std::uint32_t cpus = 1;
  /// See hurries_clock.
  std::uint32_t patience = 1;
  Nanoseconds hang_timeout = std::chrono::seconds(2);
  /// The hang timeout as the user gave it, which shrinking leaves alone. The bounds on computing and on
  /// sleeping are multiples of it.
  Nanoseconds compute_limit = std::chrono::seconds(2);
  std::uint64_t max_steps = 50'000'000;
  /// Seeds the bytes that the program gets when it asks the system for randomness.
  std::uint64_t data_seed = 0;
  /// For this many steps every turn of a loop is a step, and no task is made to rest. Exhaustive search sets
  /// it, since a switch point that is skipped would be a schedule that is not tried.
  std::uint64_t unmerged_steps = 0;
  /// The format version whose trace hash and ID the run has. What was stored without one is of the first.
  std::uint32_t version = 1;
  /// Other programs of a wrapper run beside this one, in real time, and may connect to it or signal it.
  bool has_peers = false;
  /// Bit N - 1 stands for signal N, whose handler is the test framework's and is left out. SIGALRM is then
  /// ignored.
  std::uint32_t unhandled_signals = 0;
  /// What the program's clocks read at the start of the run, counted from 1970.
  std::chrono::seconds start_time = kStartOfTime;
  /// How far a clock that is not strict moves each time that it is read.
  Nanoseconds reading_cost{};
  /// If not zero, tasks are known to sleep for ever once they have woken this often to no effect.
  std::uint64_t sleep_limit = 0;
  VariationSet without;  ///< The kinds that are turned off.
  /// See most_lateness.
  std::optional<Nanoseconds> max_late;
  Setup setup;
  /// Decides the random bytes from the first spawn on. With 0, they go on as before it.
  std::uint64_t run_seed = 0;
  /// How many steps each locked instruction that adds may make, and other kinds a multiple. With 0, none
  /// does.
  std::uint32_t locked_limit = 0;

  /// Whether the clock races ahead of running tasks: see core/spin.h. In version 1 that was the default.
  [[nodiscard]] bool hurries_clock() const { return patience == kHurried || (version < 2 && patience == 1); }

  /// How far in all the clock may move in one run while tasks could run.
  [[nodiscard]] Nanoseconds most_lateness() const {
    if (without.has(Variation::lateness) || (clock != Clock::late && clock != Clock::loaded)) return {};
    return max_late.value_or(clock == Clock::loaded ? kDefaultMaxLate : Nanoseconds::max());
  }

  /// What the program's clocks read at the start of the run, with the set-up's offset.
  [[nodiscard]] Nanoseconds first_reading() const { return start_time + setup.clock_offset; }
  /// The program's process ID, from which those of its threads and children follow. With 0 they are the real
  /// ones, and so children run natively.
  std::int32_t process_id = 0;

  bool operator==(const Settings&) const = default;
};

}  // namespace reweave

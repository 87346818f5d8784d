// The words that the library, the command line and stored recordings share.
// Recordings store the numbers, so enumerators are only ever appended.
#pragma once

#include <cstdint>

namespace reweave {

enum class Verdict : std::uint8_t {
  pass,            ///< No run failed.
  failure,         ///< A failed check, uncaught exception, fatal signal or non-zero exit.
  deadlock,        ///< Every task is durably blocked and no timer can wake one.
  hang,            ///< A task is externally blocked or spins, or the step limit ran out.
  leak,            ///< The body returned and left blocked tasks.
  race,            ///< Instrumented builds: two accesses that nothing orders.
  use_after_free,  ///< Instrumented builds: an access to freed memory, or a double free.
  inconclusive,    ///< A replay diverged, or the program escaped control.
};

/// When the virtual clock may move.
enum class Clock : std::uint8_t {
  strict,   ///< Only when the bubble has settled.
  relaxed,  ///< Also past spinning tasks, and with real time while a task is externally blocked.
  late,     ///< As relaxed, and also while runnable tasks have not run, for any length of time.
  loaded,   ///< As late, but for a limited time in each run, as on a loaded machine.
};

/// How schedules are chosen.
enum class Strategy : std::uint8_t { portfolio, random, sticky, pct, pos, surw, guided, exhaustive };

/// What a data race in an instrumented build does to a run.
enum class Races : std::uint8_t { off, report, fail };

/// What an atomic operation in an instrumented build may see.
enum class Memory : std::uint8_t {
  weak,  ///< Any value that C++20 allows, and a weak compare-exchange may fail spuriously.
  sc,    ///< Always the latest store, as under sequential consistency.
};

}  // namespace reweave

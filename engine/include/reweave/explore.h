// Running a body in a bubble, under many schedules.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>

#include "reweave/detail/base.h"
#include "reweave/result.h"

namespace reweave {

inline constexpr std::uint64_t kUnlimitedRuns = ~std::uint64_t{0};

// GCC warns of a member that a designated initialiser leaves out, unless it has braces here.
// NOLINTBEGIN(readability-redundant-member-init)

/// REWEAVE_RUNS, REWEAVE_SEED and other variables override these: see docs/bubbles.md.
struct Options {
  std::uint64_t runs = 1000;
  /// With one job, the same seed gives the same campaign. By default each call draws a new one.
  std::optional<std::uint64_t> seed{};
  std::size_t jobs = 1;
  Strategy strategy = Strategy::portfolio;
  Clock clock = Clock::strict;
  /// How long to wait, in real time, for the outside or for a task that spins or computes.
  std::chrono::nanoseconds hang_timeout = std::chrono::seconds(2);
  /// A folder. By default $REWEAVE_ARCHIVE, or else .reweave.
  std::string archive{};
  /// Runs once in each worker, outside the bubble. Real threads start here.
  std::function<void()> setup{};

  /// What recordings are keyed by. By default the GoogleTest test, or else the file and line of the call.
  std::string name{};
  /// Ends the campaign after this long, even if runs are left.
  std::optional<std::chrono::nanoseconds> time{};
  std::uint64_t max_steps = 50'000'000;
  /// For Strategy::exhaustive: leave out the schedules with more preemptions.
  std::optional<std::uint32_t> max_preemptions{};
  /// For Strategy::exhaustive: the most in one run. By default one of each; timers are late only under
  /// Clock::late.
  std::optional<std::uint32_t> max_spurious_wakeups{};
  std::optional<std::uint32_t> max_late_timers{};
  Races races = Races::fail;
  bool shrink = true;
  /// Try the archive's earlier failures of this test first.
  bool history = true;
  /// Go on after a failure. The report then has each distinct one.
  bool keep_going = false;
  bool record_all = false;
  /// Give each run a new process, so that none sees what another did to statics or captured variables. A run
  /// then costs a fork.
  bool isolate = false;
};

// NOLINTEND(readability-redundant-member-init)

namespace detail {

/// GoogleTest's --gtest_break_on_failure, or null in a program without GoogleTest. It is looked up here, in
/// the user's code, since GoogleTest is usually linked statically.
extern bool break_on_failure asm("_ZN7testing28FLAGS_gtest_break_on_failureE") __attribute__((weak));

struct Test {
  std::function<void()> body;
  bool generates_input = false;
  bool* break_on_failure = &detail::break_on_failure;
};

REWEAVE_API Result explore(const Test& test, const Options& options, const Location& where);

/// What a test framework says of the test that is running.
struct Framework {
  std::string name;
  std::string argument;                ///< Makes the program run this test alone.
  void (*prepare_worker)() = nullptr;  ///< Turns the framework's failures into fail_run.
};
REWEAVE_API void enter_test(const Framework& framework);
REWEAVE_API void leave_test();

/// For a worker, on any thread: ends the run with the verdict `failure`.
[[noreturn]] REWEAVE_API void fail_run(std::string_view message);
/// For a task: adds to Result::remarks.
REWEAVE_API void remark(std::string_view text);

template <class Body, class... Arguments>
void call_checked(Body& body, Arguments&... arguments) {
  if constexpr (std::is_same_v<std::invoke_result_t<Body&, Arguments&...>, bool>) {
    if (!body(arguments...)) fail_run("the body returned false");
  } else {
    body(arguments...);
  }
}

/// Calls `body`, or a copy of it if the call could change what it captured by value.
template <class Body, class... Arguments>
void call_afresh(Body& body, Arguments&... arguments) {
  if constexpr (!std::is_invocable_v<const Body&, Arguments&...> && std::is_copy_constructible_v<Body>) {
    Body copy = body;
    call_checked(copy, arguments...);
  } else {
    call_checked(body, arguments...);
  }
}

}  // namespace detail

/// Runs `body` as the root task of a bubble, again and again, until a run fails or the options' limits are
/// reached. The runs are made in forked workers, so nothing that they do reaches the caller's memory.
///
/// Throws UsageError in a bubble, and for options that make no sense. If the campaign cannot be made (the
/// archive is read-only, a limit is passed) the verdict is `inconclusive` and the report says why.
template <class Body>
[[nodiscard]] Result explore(Body&& body, const Options& options = {},  // NOLINT(*-missing-std-forward)
                             const Location& where = Location::here()) {
  return detail::explore({[&body] { detail::call_afresh(body); }}, options, where);
}

/// "pass", "deadlock" and so on, as on the command line.
[[nodiscard]] REWEAVE_API std::string_view to_string(Verdict verdict);

inline std::ostream& operator<<(std::ostream& out, Verdict verdict) { return out << to_string(verdict); }
inline std::ostream& operator<<(std::ostream& out, const Result& result) { return out << result.report; }

}  // namespace reweave

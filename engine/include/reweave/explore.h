// Running a body in a bubble, under many schedules.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "reweave/detail/base.h"
#include "reweave/detail/error.h"
#include "reweave/detail/terminate.h"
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
  /// Give each run a new process, at the cost of a fork. Without it, some runs after the first 1,000 see what
  /// earlier ones did to statics and captured variables.
  bool isolate = false;
  /// For Clock::loaded and Clock::late: the most lateness in one run. Zero stands for the clock's default.
  std::chrono::nanoseconds max_late{};
  /// Kinds of variation to turn on or off, as in "files,streams". docs/variation.md lists them.
  std::string with{};
  std::string without{};
  Memory memory = Memory::weak;
};

// NOLINTEND(readability-redundant-member-init)

namespace detail {

/// GoogleTest's --gtest_break_on_failure, or null in a program without GoogleTest. It is looked up here, in
/// the user's code, since GoogleTest is usually linked statically.
extern bool break_on_failure asm("_ZN7testing28FLAGS_gtest_break_on_failureE") __attribute__((weak));

/// `time` holds the value of Options::time, and must outlive the result.
inline reweave_options to_c(const Options& options, const std::int64_t& time) {
  const auto pointer_to = [](const auto& optional) { return optional ? &*optional : nullptr; };
  return {.runs = options.runs,
          .seed = pointer_to(options.seed),
          .jobs = options.jobs,
          .strategy = static_cast<std::uint8_t>(options.strategy),
          .clock = static_cast<std::uint8_t>(options.clock),
          .races = static_cast<std::uint8_t>(options.races),
          .hang_timeout = options.hang_timeout.count(),
          .archive = to_c(options.archive),
          .name = to_c(options.name),
          .time = options.time ? &time : nullptr,
          .max_steps = options.max_steps,
          .max_preemptions = pointer_to(options.max_preemptions),
          .max_spurious_wakeups = pointer_to(options.max_spurious_wakeups),
          .max_late_timers = pointer_to(options.max_late_timers),
          .shrink = options.shrink,
          .history = options.history,
          .keep_going = options.keep_going,
          .record_all = options.record_all,
          .isolate = options.isolate,
          .max_late = options.max_late.count(),
          .with = to_c(options.with),
          .without = to_c(options.without),
          .memory = static_cast<std::uint8_t>(options.memory)};
}

inline Result from_c(const reweave_result& result) {
  std::vector<std::string> remarks;
  remarks.reserve(result.remark_count);
  for (std::size_t index = 0; index < result.remark_count; ++index) {
    remarks.emplace_back(from_c(result.remarks[index]));
  }
  return {.verdict = static_cast<Verdict>(result.verdict),
          .runs = result.runs,
          .id = std::string(from_c(result.id)),
          .report = std::string(from_c(result.report)),
          .message = std::string(from_c(result.message)),
          .input = std::string(from_c(result.input)),
          .remarks = std::move(remarks),
          .seed = result.seed,
          .steps = result.steps,
          .preemptions = result.preemptions,
          .tasks = result.tasks,
          .trace_hash = result.trace_hash,
          .exhausted = result.exhausted,
          .reproducible = result.reproducible};
}

struct Test {
  std::function<void()> body;
  bool generates_input = false;
};

inline Result explore(const Test& test, const Options& options, const Location& where) {
  struct Functions {
    /// An exception must not unwind into the worker's copy of the caller.
    static void run_set_up(void* self) noexcept {
      report_uncaught_exceptions();
      if (const auto& set_up = *static_cast<Functions*>(self)->set_up) set_up();
    }
    /// Not noexcept, which would unwind the stack of an uncaught exception before it could be reported.
    static void run_body(void* self) { (*static_cast<Functions*>(self)->body)(); }

    const std::function<void()>* set_up;
    const std::function<void()>* body;
  };
  Functions functions{&options.setup, &test.body};
  const reweave_test c_test{&functions, Functions::run_set_up, Functions::run_body, test.generates_input,
                            &break_on_failure};
  const std::int64_t time = options.time ? options.time->count() : 0;
  const reweave_options c_options = to_c(options, time);

  // What is buffered now would be written again by every worker.
  std::cout.flush();
  std::clog.flush();
  const reweave_result* result = nullptr;
  throw_if(reweave_explore(&c_test, &c_options, to_c(where), &result));
  const std::unique_ptr<const reweave_result, void (*)(const reweave_result*)> owned(result,
                                                                                     reweave_result_free);
  return from_c(*owned);
}

/// What a test framework says of the test that is running.
struct Framework {
  std::string name;
  std::string argument;                ///< Makes the program run this test alone.
  void (*prepare_worker)() = nullptr;  ///< Turns the framework's failures into fail_run.
};

inline void enter_test(const Framework& framework) {
  throw_if(reweave_enter_test(to_c(framework.name), to_c(framework.argument), framework.prepare_worker));
}
inline void leave_test() { enter_test({}); }

/// For a worker, on any thread: ends the run with the verdict `failure`.
[[noreturn]] inline void fail_run(std::string_view message) { reweave_fail_run(to_c(message)); }
/// For a task: adds to Result::remarks.
inline void remark(std::string_view text) { reweave_remark(to_c(text)); }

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
void call_fresh_copy(Body& body, Arguments&... arguments) {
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
  return detail::explore({[&body] { detail::call_fresh_copy(body); }}, options, where);
}

/// "pass", "deadlock" and so on, as on the command line.
[[nodiscard]] inline std::string_view to_string(Verdict verdict) {
  return detail::from_c(reweave_verdict_name(static_cast<std::uint8_t>(verdict)));
}

inline std::ostream& operator<<(std::ostream& out, Verdict verdict) { return out << to_string(verdict); }
inline std::ostream& operator<<(std::ostream& out, const Result& result) { return out << result.report; }

}  // namespace reweave

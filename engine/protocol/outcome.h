// How a run ended, and the notes that the engine leaves to explain it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"
#include "engine/protocol/variation.h"
#include "reweave/verdict.h"

namespace reweave {

/// Recordings store these numbers, so enumerators are only ever appended.
enum class Ending : std::uint8_t {
  completed,
  exit_status,  ///< Outcome::code is the non-zero status.
  signal,       ///< Outcome::code is the signal. A `cause` note has the stack, unless the worker was killed.
  failed,       ///< A check failed, or a primitive was misused: see the `cause` note.
  deadlock,
  leak,
  external_wait,  ///< Nothing could run, and the outside stayed silent for the hang timeout.
  spin,           ///< Only spinning tasks could run, for the hang timeout's worth of spins.
  step_limit,
  computing,  ///< A task used the CPU for too long without reaching a switch point: see the `cause` note.
  race,
  use_after_free,
  escaped,     ///< The program did something that reweave cannot control: see the `cause` note.
  diverged,    ///< A replay could not follow its recording: see the `cause` note.
  killed,      ///< Something outside the program ended it with the signal Outcome::code.
  left_over,   ///< It failed, but so does a schedule that had passed: an earlier run has changed its
               ///< surroundings.
  unmodelled,  ///< It used a feature whose answers reweave does not know: see the `cause` note.
  /// Tasks only woke and slept again. Outcome::code is a Settings::sleep_limit that ends the run sooner.
  sleeping,
  // The rest are messages to the supervisor, and are never stored.
  refused,       ///< A stated limit was passed, or the environment is broken: see the `cause` note.
  uses_library,  ///< The program called reweave::explore.
};

constexpr Verdict verdict_of(Ending ending) {
  switch (ending) {
    case Ending::completed:
      return Verdict::pass;
    case Ending::exit_status:
    case Ending::signal:
    case Ending::failed:
      return Verdict::failure;
    case Ending::deadlock:
      return Verdict::deadlock;
    case Ending::leak:
      return Verdict::leak;
    case Ending::external_wait:
    case Ending::spin:
    case Ending::step_limit:
    case Ending::sleeping:
      return Verdict::hang;
    case Ending::race:
      return Verdict::race;
    case Ending::use_after_free:
      return Verdict::use_after_free;
    default:
      return Verdict::inconclusive;
  }
}

/// Things that a run did, on which the meaning of its verdict depends.
namespace trait {
inline constexpr std::uint32_t kInstrumented = 1;      ///< Atomics and plain accesses were visible.
inline constexpr std::uint32_t kUsedTimers = 2;        ///< It slept or set a timeout.
inline constexpr std::uint32_t kWaitedOutside = 4;     ///< A task was externally blocked.
inline constexpr std::uint32_t kPassedSpinners = 8;    ///< The clock moved past running tasks.
inline constexpr std::uint32_t kReadInput = 16;        ///< It read or polled standard input.
inline constexpr std::uint32_t kUnmodelledOrder = 32;  ///< It used operations whose conflicts are not traced.
inline constexpr std::uint32_t kReportedRace = 64;     ///< It has `race` notes that did not end it.
inline constexpr std::uint32_t kRedundant = 128;       ///< Exhaustive search: it repeats an earlier run.
inline constexpr std::uint32_t kStartedThread = 1 << 8;  ///< Or a process that is part of the run.
inline constexpr std::uint32_t kStartedChild = 1 << 9;   ///< One that ran natively.
inline constexpr std::uint32_t kChangedFiles = 1 << 10;  ///< Outside its TMPDIR. See NoteKind::changed_file.
inline constexpr std::uint32_t kHeardOutside = 1 << 11;  ///< Something came from another process.
inline constexpr std::uint32_t kServedOutside =
    1 << 12;  ///< Another process connected to one of its listeners.
/// It is a wrapper that ran natively, so it has an exit status and no steps.
inline constexpr std::uint32_t kWrapper = 1 << 13;
inline constexpr std::uint32_t kRandomAddresses = 1
                                                  << 14;  ///< Address randomisation could not be turned off.
/// It made a loop a switch point as it went, so a run that knows that from its start may make other steps.
inline constexpr std::uint32_t kFoundLoop = 1 << 26;
inline constexpr std::uint32_t kLockedSteps = 1 << 28;  ///< Locked instructions were visible.
inline constexpr std::uint32_t kMutedSites = 1 << 29;   ///< One of them reached Settings::locked_limit.
/// It forked or executed a program, and the result stayed under its scheduler.
inline constexpr std::uint32_t kSharedRun = 1 << 24;
/// A child that ran natively started a thread.
inline constexpr std::uint32_t kThreadInChild = 1 << 25;
}  // namespace trait

struct Outcome {
  Ending ending = Ending::completed;
  std::int32_t code = 0;
  std::uint32_t traits = 0;
  std::uint32_t tasks = 0;
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;
  std::uint32_t spurious_wakeups = 0;
  std::uint32_t late_timers = 0;
  std::uint32_t other_departures = 0;  ///< Of the kinds of choice that have no count of their own.
  /// Of each decision's task, kind of operation and, from version 2, object. No address, and no real time,
  /// goes into it.
  std::uint64_t trace_hash = 0;
  Nanoseconds lateness{};  ///< How far the late timers moved the clock, in all.
  VariationSet met;        ///< The kinds that could have made a difference to it, turned off or not.

  [[nodiscard]] Verdict verdict() const { return verdict_of(ending); }
  [[nodiscard]] bool has(std::uint32_t bit) const { return (traits & bit) != 0; }
  bool operator==(const Outcome&) const = default;
};

/// A reading of the time of day. Only detailed runs have the stack.
struct ClockReading {
  VirtualTime time;
  StackId stack;

  bool operator==(const ClockReading&) const = default;
};

/// Recordings store these numbers, so enumerators are only ever appended.
enum class NoteKind : std::uint8_t {
  cause,         ///< Why the run ended: a sentence, with the task, stack and address if there are any.
  related,       ///< A further stack for the `cause` or `race` before it; the text is its heading.
  race,          ///< A race that did not end the run. Shaped like `cause`.
  waiting,       ///< What `task` waits for outside, such as "read on descriptor 0 (standard input)".
  advice,        ///< What the user can do about the ending.
  remark,        ///< A caveat that belongs in the report of any verdict, such as an uncontrolled call.
  task_name,     ///< The program's own name for `task`.
  object_name,   ///< A name for `object`, such as "descriptor 4 (pipe)". `address` may be the code that made
                 ///< it.
  test_input,    ///< The generated input of a property, as bytes that its replay reads back.
  shown_input,   ///< The same input, for people.
  insight,       ///< Added by the supervisor: something that further runs showed about this one.
  schedule,      ///< The text of the schedule file that this recording was imported from.
  excerpt,       ///< Lines of source around a place that an insight names.
  changed_file,  ///< The path of a file outside its TMPDIR that the run made, changed or removed.
  shared_name,   ///< A file or an address that other runs may use too, such as "port 80".
  influence,     ///< Something unrecorded that a replay which diverged had used, the latest first.
  argument,      ///< One of the program's arguments, in a schedule file, which has no command.
  default_suppressions,  ///< With a race: what the program's __tsan_default_suppressions returns.
  default_options,       ///< The same for __tsan_default_options.
  weak_memory,           ///< An atomic operation that did not act on the latest value. Shaped like `cause`.
  executed,              ///< The path of a program that `task` has made its process execute.
  /// A child process was ended by a signal, or with a status other than 0. Shaped like `cause`. If another
  /// process killed it, `task` is the killer and `object` the child's first task.
  child_failure,
  coroutine,  ///< When the run ended, coroutines with the code `address` were suspended at `stack`.
  job,        ///< Where the job that has code at `address` was posted, such as "pool.cpp:33".
  /// In a detailed run: `task` wrote standard output from the offset `address`, after the step in the text.
  /// Never stored.
  output,
  /// Code without hooks may have passed on the race detector's epoch `address`. The text names a library, if
  /// there is one.
  doubt,
};
inline constexpr std::uint8_t kNoteKinds = raw(NoteKind::doubt) + 1;

inline constexpr std::array kVerdictNames = std::to_array<std::string_view>(
    {"pass", "failure", "deadlock", "hang", "leak", "race", "use-after-free", "inconclusive"});
inline constexpr std::array kClockNames =
    std::to_array<std::string_view>({"strict", "relaxed", "late", "loaded"});
inline constexpr std::array kRacesNames = std::to_array<std::string_view>({"off", "report", "fail"});
inline constexpr std::array kMemoryNames = std::to_array<std::string_view>({"weak", "sc"});
inline constexpr std::array kStrategyNames = std::to_array<std::string_view>(
    {"portfolio", "random", "sticky", "pct", "pos", "surw", "guided", "exhaustive"});

constexpr std::string_view name_of(Verdict verdict) { return kVerdictNames[raw(verdict)]; }
constexpr std::string_view name_of(Clock clock) { return kClockNames[raw(clock)]; }
constexpr std::string_view name_of(Races races) { return kRacesNames[raw(races)]; }
constexpr std::string_view name_of(Strategy strategy) { return kStrategyNames[raw(strategy)]; }

}  // namespace reweave

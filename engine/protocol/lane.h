// The memory that the supervisor shares with the processes that serve one job.
//
// The supervisor fills in an order and its tables and sends a byte on the lane's socket. Runs are then made
// until the plans are done or one does not pass, and a byte comes back. A run writes its trace here as it
// goes, so the trace of the last run is there however the worker ended. The mapping is sparse: only what is
// written costs memory.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/protocol/directive.h"
#include "engine/protocol/operation.h"
#include "engine/protocol/outcome.h"
#include "engine/protocol/plan.h"
#include "engine/protocol/restart.h"
#include "engine/protocol/settings.h"
#include "engine/protocol/site.h"
#include "engine/protocol/topic.h"
#include "engine/protocol/unmodelled.h"

namespace reweave {

/// The path of a lane whose first plan the program is to run itself, without forking.
inline constexpr const char* kDirectVariable = "REWEAVE_DIRECT";
/// If set, what is served is the call of reweave::explore with this key rather than the whole program.
inline constexpr const char* kTestVariable = "REWEAVE_TEST";
/// For a program that a process of a run executes: the descriptor of the lane's file, and the real ID of
/// that process.
inline constexpr const char* kChildVariable = "REWEAVE_CHILD";
/// For libraries that ask before there is a lane: Settings::cpus, and then a space and Settings::start_time.
/// Without the second, the program takes the real date, and names it in its offer.
inline constexpr const char* kCpusVariable = "REWEAVE_CPUS";
/// Set if the supervisor added LD_BIND_NOW to the environment, so that the program does not inherit it.
inline constexpr const char* kBindVariable = "REWEAVE_ADDED_BIND_NOW";

inline constexpr std::size_t kMaxTasks = 25'000;  ///< Alive at once. Linux allows 65,530 mappings.
inline constexpr std::size_t kMaxBatchRuns = 1 << 16;
inline constexpr std::size_t kMaxBatchPlans = 1 << 10;
inline constexpr std::size_t kMaxInputBytes = std::size_t{256} << 20;

template <class T, std::size_t Capacity>
struct Table {
  static constexpr std::size_t kCapacity = Capacity;
  std::uint64_t size;
  std::array<T, Capacity> items;

  /// A program that scribbles on the lane cannot make this reach outside it.
  [[nodiscard]] std::span<const T> view() const {
    return {items.data(), std::min<std::size_t>(size, Capacity)};
  }
  [[nodiscard]] std::span<const T> view(Slice slice) const {
    return {items.data() + slice.begin, slice.size};
  }

  /// These return false, and add nothing, if there is no room.
  bool push(const T& item) { return append({&item, 1}); }
  bool append(std::span<const T> more) {
    if (more.size() > Capacity - size) return false;
    std::copy(more.begin(), more.end(), items.begin() + static_cast<std::ptrdiff_t>(size));
    size += more.size();
    return true;
  }
};

/// The run's standard input. A file is the lane's input file. Of a pipe, the supervisor takes only as much as
/// a run asks for, since the rest may be meant for whatever follows in a script.
struct StandardInput {
  /// What comes after `bytes`.
  enum class Rest : std::uint8_t { unknown, end_of_file, silence };
  enum class Demand : std::uint8_t {
    read,     ///< The run is about to read that far.
    poll,     ///< It only asks whether there is more.
    inherit,  ///< A child process may read, so it is given what has come already.
  };
  /// The worker, the lane and the supervisor move this on in turn. It is a futex.
  enum class Request : std::uint32_t { none, made, passed_on };

  bool is_pipe;
  Rest rest;
  Demand demand;
  std::atomic<Request> request;
  std::uint64_t wanted;
  std::uint64_t read;    ///< How far the present run has read.
  std::uint64_t offset;  ///< Where it left a file. The C library moves back over what it buffered in vain.
  Table<char, kMaxInputBytes> bytes;
};

/// The path of a run's TMPDIR. Empty if there is none.
using FolderPath = std::array<char, PATH_MAX>;

struct Order {
  Settings settings;
  bool detailed = false;        ///< Collect stacks.
  bool fresh = false;           ///< Use a worker that has made no run.
  bool may_restore = false;     ///< Its runs may start from a snapshot.
  bool measures_setup = false;  ///< See Tally::setup_pages.
  bool debugged = false;        ///< Keep the probe for a debugger up to date.
  bool same_build = false;      ///< Method::replay: sites must match as well as operations.
  /// This is the first run of one command among those of a script. Until it starts a thread it may be a step
  /// of preparation, so it has no limit and sleeps in real time.
  bool may_be_preparation = false;
  bool forwards_output = false;  ///< A wrapper is to get all of the output, so none may be dropped.
  /// If the run fails with files in its TMPDIR, set that folder aside. See Lane::folder_set_aside.
  bool sets_folder_aside = false;
  bool clears_folders = false;  ///< First remove the folders that were set aside, but for Lane::kept_folders.
  /// A body's runs go on from each other's statics until they have made this many steps. In a worker that
  /// cannot be restored they then do so for the rest of the batch. With 0, each has fresh statics.
  std::uint64_t shared_steps = 0;
};

/// What the runs of a batch came to. The last run is counted whether or not it passed.
struct Tally {
  std::uint64_t runs = 0;
  std::uint64_t steps = 0;
  std::uint64_t free_spins = 0;  ///< Turns that made no step, weighted by their cost. See core/spin.h.
  std::uint64_t most_choices = 0;
  std::uint32_t most_tasks = 0;
  std::uint32_t traits = 0;
  VariationSet met;  ///< See Outcome::met.
  /// The kinds whose ordinary value the program has seen in a library's constructor or a system file. No run
  /// may contradict that.
  VariationSet seen_early;
  std::uint32_t unmodelled = 0;  ///< See unmodelled.h.
  std::uint64_t restored = 0;    ///< The runs with RunStart::restored.
  /// How many pages a whole program wrote before its first spawn, if the order asked for that.
  std::uint64_t setup_pages = 0;
  ForkCause fork_cause;  ///< The last.
};

enum class Phase : std::uint8_t {
  idle,
  running,
  waiting_outside,  ///< The engine itself is waiting in real time, so the watchdog has nothing to do.
  concluded,        ///< The run's ending is set.
  native,           ///< The program was a wrapper, and has executed another in the worker.
  handed_back,      ///< A worker left an order for a fresh one.
};

struct RawSite {
  std::uint64_t code;
  Op op;
};

struct RawObject {
  std::uint64_t address;
  ObjectKind kind;
};

struct RawNote {
  NoteKind kind;
  Topic topic;
  TaskId task;
  ObjectId object;
  StackId stack;
  std::uint64_t address;
  Slice text;
};

struct RawModule {
  Slice path;
  Slice build_id;
  std::uint64_t bias;
  std::uint64_t begin;
  std::uint64_t end;
};

struct Lane {
  Order order;
  Tally tally;
  std::atomic<bool> cancelled;       ///< Set by the supervisor, which will ignore the batch's results.
  std::atomic<bool> last_run;        ///< Set by the supervisor: the present run is to end the batch.
  std::atomic<bool> peers_may_act;   ///< Another program of the wrapper may yet end an external wait.
  std::atomic<int> signal_to_relay;  ///< The wrapper has sent it to the program, and the worker is to get it.

  // The present run.
  Phase phase;
  RunStart start;
  std::uint32_t plan_index;
  std::uint32_t run_in_plan;
  Plan plan;
  Outcome outcome;
  std::uint64_t choices;    ///< Steps at which more than one task was ready.
  std::uint64_t heartbeat;  ///< Counts activity that makes no step.
  std::uint64_t directives_followed;
  std::uint64_t setup_steps;         ///< Those before a whole program's first spawn, once it has made that.
  std::atomic<int> running_process;  ///< The real ID of the process that runs, or 0 if that is the worker.
  int debugged_process;  ///< The real ID of the first process of the last run that a debugger started.
  bool batch_ends;       ///< The run has something for the supervisor, so no other may follow it.
  /// The sizes of the tables below are all in different pages, so this says which need clearing.
  bool has_notes;
  Table<ClockReading, 256> clock_readings;  ///< The first few from each place in the code.

  /// New inputs that a property has discarded before it took any. -1 once it has taken one.
  std::int32_t discarded_inputs;

  FolderPath folder;
  FolderPath folder_set_aside;  ///< By the last run. It goes with the lane unless it is in `kept_folders`.

  // Its trace. The first site, object and stack have ID 1.
  Table<RawSite, 1 << 20> sites;
  Table<RawObject, 1 << 24> objects;
  Table<std::uint8_t, std::size_t{1} << 32> events;
  Table<Slice, 1 << 20> stacks;
  Table<std::uint64_t, 1 << 24> frames;
  Table<RawNote, 1 << 18> notes;
  Table<char, 1 << 26> text;

  // The modules of the last process that listed them. Their text is in `module_text`.
  Table<RawModule, 1 << 12> modules;
  Table<char, 1 << 22> module_text;

  // The engine's own, for all runs of the lane.
  Table<ScannedCode, 1 << 12> scanned_code;
  Table<std::uint32_t, 1 << 24> locked_offsets;
  // Those that the run's other processes have loaded. Their text is in `text`.
  Table<RawModule, 1 << 14> child_modules;

  // From the supervisor.
  StandardInput input;
  Table<FolderPath, 1 << 12> kept_folders;
  Table<Plan, kMaxBatchPlans> plans;
  Table<std::uint64_t, 1 << 24> plan_data;
  Table<Directive, 1 << 25> directives;
  Table<std::uint8_t, std::size_t{1} << 32> script;  ///< Encoded events.
  Table<Op, (1 << 20) + 1> script_ops;               ///< Indexed by the script's SiteIds.
  Table<char, 1 << 24> test_input;                   ///< If not empty, the input that a property must use.
  Table<std::uint64_t, 1 << 20> learned;             ///< Sorted. See Run::learned.

  // To the supervisor, for the whole batch.
  Table<std::uint64_t, kMaxBatchRuns> hashes;  ///< Of each run.
  Table<std::uint64_t, 1 << 20> new_facts;     ///< To add to `learned` for later batches.
  Table<BusySite, 1 << 16> busy_sites;         ///< Sorted.
  Table<Pair, 1 << 16> pairs;
  Table<std::uint64_t, 1 << 26> findings;  ///< What the words mean is up to the method.

  /// A bit for each hash of a pair that this lane has reported.
  std::array<std::uint64_t, 1 << 12> seen_pairs;
};

/// A lane's file goes on with the memory that the processes of a run share, which the supervisor never maps.
inline constexpr std::size_t kSharedRunOffset = (sizeof(Lane) | 0xfffff) + 1;
inline constexpr std::size_t kLaneFileBytes = kSharedRunOffset + (std::size_t{16} << 30);

}  // namespace reweave

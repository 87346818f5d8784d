// All of the engine's state has one of three owners, which this header lists.
//
//   Worker   lasts across runs: what the operating system's process holds, such as its scratch folder.
//            Restoring a snapshot takes it back too, so what must outlast that belongs in the lane.
//   Run      lasts for one run, and is what all processes of that run would have in common.
//   Process  lasts for one run, and belongs to one process of it: what Linux keeps for each process.
//
// A run starts with a new Run and Process, so a member's initialiser is all that it takes to reset it. Both
// lie at the start of the run's memory, and all that they point to is in the arena. A Lazy member is defined
// in the file that uses it, and costs a run nothing until then.
//
// The engine may start inside another library's constructor, before its own constructors have run. So
// `worker` is `constinit`, as are the few other globals: the allocator, the fibers, and what is needed before
// there is an arena.
#pragma once

#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/bubble.h"

namespace reweave::engine {

class MappingList;
class Observer;
struct BoundSockets;
struct CapturedOutput;
struct ChildProcesses;
struct ClockPlaces;
struct CycleCounter;
struct DescriptorTable;
struct DescriptorWaits;
struct DetectorCache;
struct DetectorState;
struct DroppedDatagrams;
struct FileObjects;
struct FileTimes;
struct FileWatchers;
struct Gateways;
struct GeneratorState;
struct Influences;
struct InputPipe;
struct LaneFiles;
struct LibraryState;
struct LockedPolling;
struct LoopSample;
struct NamedPipes;
struct OtherProcesses;
struct OutsideWaits;
struct PendingSignals;
struct PollWatches;
struct Ports;
struct ProbeState;
struct ProgramTimers;
struct RandomStreams;
struct RepeatCounts;
struct ScratchFolders;
struct SearchCache;
struct SharedNames;
struct SharedSockets;
struct SignalFiles;
struct SiteTable;
struct SiteUses;
struct SpareBuffers;
struct SpareEntries;
struct TrapRanges;
struct UdpPorts;
struct UntracedUses;
struct WrapperFiles;

struct Worker {
  /// This process makes runs. False in the factory, in a lane, and in a process that a task forked.
  bool is_serving = false;
  bool is_asked = false;  ///< It has been decided whether this process serves a supervisor.
  /// There are real threads beside the bubble, which may share locks with its tasks.
  bool has_outside_threads = false;
  /// Tasks that wait on a channel of those threads. While there are any, all channels need the boundary lock.
  std::uint32_t tasks_waiting_outside = 0;
  bool has_random_addresses = false;
  bool can_trap = false;  ///< False if the kernel cannot trap system calls, or REWEAVE_NO_TRAPS is set.
  bool traps_cycle_counter = false;
  /// The program's system call that the kernel is carrying out, or -1. The watchdog names it if it blocks.
  volatile long call_in_kernel = -1;
  std::uint64_t first_signal_mask = 0;  ///< The mask that the program had before the bubble began.
  char** arguments = nullptr;           ///< For `main`. See kernel/host/invocation.h.
  Observer* observer = nullptr;         ///< The race detector. Null in a plain build.
  bool has_sampled = false;
  LoopSample* loop_sample = nullptr;  ///< Set while a task is being single-stepped.
  /// How many modules had been loaded when they were last listed. A forked worker inherits it with the list.
  unsigned long long loads_listed = 0;

  // A worker that makes many runs is replaced when it has had this many more tasks, or has grown too much.
  std::int64_t tasks_left = INT64_MAX;
  long first_peak_kibibytes = 0;
  std::uint64_t steps_on_statics = 0;  ///< Since they were fresh. See Order::shared_steps.

  // How the core reaches the parts above it. See worker/stages.cpp.
  void (*on_run_end)() = nullptr;
  void (*on_fork)() = nullptr;
  void (*check_busy_task)() = nullptr;
  void (*before_spawn)() = nullptr;

  Lazy<CapturedOutput, Lifetime::worker> captured_output;
  Lazy<LaneFiles, Lifetime::worker> lane_files;  ///< Unless it runs under a debugger.
  Lazy<InputPipe, Lifetime::worker> input_pipe;
  Lazy<ScratchFolders, Lifetime::worker> scratch;
  Lazy<WrapperFiles, Lifetime::worker> wrapper_files;
  Lazy<TrapRanges, Lifetime::worker> trap_ranges;
  Lazy<SiteTable, Lifetime::worker> sites;
  Lazy<DetectorCache, Lifetime::worker> detector;
  Lazy<GeneratorState, Lifetime::worker> generator;
  Lazy<SearchCache, Lifetime::worker> search;
  Lazy<MappingList, Lifetime::worker> mappings;
};

struct Run {
  Bubble bubble;
  VirtualTimers clock;
  Spinning spinning;
  Map<SiteId> site_ids;
  Map<StackId> stack_ids;
  /// The steps on files, descriptors and libc's state, which a loop makes even if it only waits for a file.
  std::uint64_t steps_on_system_state = 0;
  bool has_forked = false;  ///< Another process may share memory with this one.

  Lazy<Gateways> gateway_state;
  Lazy<Ports> ports;
  Lazy<UdpPorts> udp_ports;
  Lazy<DroppedDatagrams> dropped_datagrams;
  Lazy<SharedSockets> shared_sockets;
  Lazy<SpareBuffers> spare_buffers;
  Lazy<FileWatchers> file_watchers;
  Lazy<BoundSockets> bound_names;
  Lazy<ChildProcesses> child_processes;
  Lazy<OtherProcesses> other_processes;
  Lazy<DescriptorWaits> descriptor_waits;
  Lazy<FileObjects> file_objects;
  Lazy<FileTimes> file_times;
  Lazy<NamedPipes> named_pipes;
  Lazy<RepeatCounts> repeat_counts;
  Lazy<PollWatches> poll_watches;
  Lazy<LockedPolling> locked_polling;
  Lazy<Influences> influences;
  Lazy<SharedNames> shared_names;
  Lazy<RandomStreams> random_streams;
  Lazy<CycleCounter> cycle_counter;
  Lazy<ClockPlaces> clock_places;
  Lazy<UntracedUses> untraced;
  Lazy<SpareEntries> spare_entries;
  Lazy<OutsideWaits> outside_waits;
  Lazy<ProbeState> probe_state;
  Lazy<LibraryState> library;
};

struct Process {
  Map<Object*> objects;  ///< See objects.h.
  TaskQueue unclaimed;   ///< Finished tasks that nobody has joined or detached.

  Object* descriptor_numbers = nullptr;  ///< See kernel/fs/file_steps.h.

  Lazy<PendingSignals> signal_state;
  Lazy<ProgramTimers> program_timers;
  Lazy<SignalFiles> signal_files;
  Lazy<DescriptorTable> descriptor_table;
  Lazy<SiteUses> site_uses;
  Lazy<DetectorState> detector;
};

inline constinit Worker worker;

/// These exist only in a process that serves a supervisor.
inline Run& this_run() { return *reinterpret_cast<Run*>(kRunAddress); }
inline Process& this_process() { return *reinterpret_cast<Process*>(kRunAddress + sizeof(Run)); }
static_assert(sizeof(Run) + sizeof(Process) <= kOwnerBytes);

inline Bubble& bubble() { return this_run().bubble; }
inline VirtualTime now() { return this_run().clock.present; }

}  // namespace reweave::engine

// All of the engine's state has one of three owners, which this header lists.
//
//   Worker   lasts across runs: what the operating system's process holds, such as its scratch folder.
//            Restoring a snapshot takes it back too, so what must outlast that belongs in the lane.
//   Run      lasts for one run, and is what all its processes have in common.
//   Process  lasts for one run, and belongs to one process of it: what Linux keeps for each process.
//
// A run starts with a new Run and Process, so a member's initialiser is all that it takes to reset it. All
// that they point to is in the run's memory, at whose start the Run lies. That memory becomes shared at the
// first fork, and a child starts with a new Process: kernel/process/ hands it what it inherits. A Lazy member
// is defined in the file that uses it, and costs a run nothing until then.
//
// The engine may start inside another library's constructor, before its own constructors have run. So
// `worker` is `constinit`, as are the few other globals: the allocator, the fibers, and what is needed before
// there is an arena.
#pragma once

#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/bubble.h"
#include "engine/core/shared_memory.h"
#include "engine/platform/fiber.h"
#include "engine/platform/glibc.h"

namespace reweave::engine {

class MappingList;
class Observer;
struct Baton;
struct BoundSockets;
struct CapturedOutput;
struct ChildProcesses;
struct ClockPlaces;
struct CycleCounter;
struct Description;
struct DescriptorTable;
struct DescriptorWaits;
struct DetectedMemory;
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
struct Listings;
struct NamedPipes;
struct OtherProcesses;
struct OutputMarks;
struct OutsideWaits;
struct ParentStack;
struct ParkedCalls;
struct PassedDescriptors;
struct PendingSignals;
struct PollWatches;
struct Ports;
struct ProbeState;
struct ProcessTable;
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
  /// This process makes runs. False in the factory, in a lane, and in a child that has left the run.
  bool is_serving = false;
  bool has_left_run = false;  ///< It is a forked child that runs natively.
  bool is_asked = false;      ///< It has been decided whether this process serves a supervisor.
  /// There are real threads beside the bubble, which may share locks with its tasks.
  bool has_outside_threads = false;
  /// Tasks that wait on a channel of those threads. While there are any, all channels need the boundary lock.
  std::uint32_t tasks_waiting_outside = 0;
  bool has_random_addresses = false;
  GlibcTraits glibc;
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
  void (*on_birth)() =
      nullptr;  ///< In a forked child that is part of the run, while it has its parent's Process.
  /// These take CLD_EXITED and a status, or CLD_KILLED and a signal. The first is for the process that ends,
  /// and the second for the first process.
  void (*on_child_end)(int how, int status) = nullptr;
  void (*on_failed_load)(ProcessEntry& process, int how, int status) = nullptr;

  SwitchHooks hooks_below_probe;     ///< Those that the debugger's have replaced.
  std::array<char, 48> lane_path{};  ///< Where the lane's file can be opened.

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

  Map<Object*> objects;               ///< Those that exist only once, or lie in shared memory. See objects.h.
  std::int32_t first_process_id = 0;  ///< Settings::process_id, or 0 if children cannot join this run.
  bool has_forked = false;            ///< It has a child that runs natively.
  bool has_signalled_stranger = false;
  std::uint8_t ipc_created = 0;  ///< A bit for each IpcKind that it has asked to create.

  Lazy<ProcessTable> process_table;
  Lazy<Baton> baton;
  Lazy<PassedDescriptors> passed_descriptors;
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
  Lazy<Listings> listings;
  Lazy<NamedPipes> named_pipes;
  Lazy<RepeatCounts> repeat_counts;
  Lazy<PollWatches> poll_watches;
  Lazy<LockedPolling> locked_polling;
  Lazy<Influences> influences;
  Lazy<SharedNames> shared_names;
  Lazy<OutputMarks> output_marks;
  Lazy<RandomStreams> random_streams;
  Lazy<CycleCounter> cycle_counter;
  Lazy<ClockPlaces> clock_places;
  Lazy<UntracedUses> untraced;
  Lazy<SpareEntries> spare_entries;
  Lazy<OutsideWaits> outside_waits;
  Lazy<ProbeState> probe_state;
  Lazy<LibraryState> library;
  Lazy<DetectorState> detector;
};

struct Process {
  ProcessEntry* entry = nullptr;  ///< Null until the run has a table of processes.
  bool is_child = false;
  std::uint8_t image = 0;   ///< Which of the run's programs it executes. See in_image.
  std::uint32_t forks = 0;  ///< How many lie between it and the process that loaded the program.
  Vector<SharedMapping> shared_mappings;
  Map<Object*> objects;  ///< See objects.h.
  TaskQueue unclaimed;   ///< Finished tasks that nobody has joined or detached.

  Object* descriptor_numbers = nullptr;  ///< See kernel/fs/file_steps.h.

  Lazy<PendingSignals> signal_state;
  Lazy<ProgramTimers> program_timers;
  Lazy<SignalFiles> signal_files;
  Lazy<DescriptorTable> descriptor_table;
  Lazy<SiteUses> site_uses;
  Lazy<ParkedCalls> parked_calls;
  Lazy<ParentStack> parent_stack;
  Lazy<DetectedMemory> detected_memory;
};

inline constinit Worker worker;
inline constinit Process own_process;

/// These exist only in a process that serves a supervisor.
inline Run& this_run() { return *reinterpret_cast<Run*>(kRunAddress); }
inline Process& this_process() { return own_process; }
static_assert(sizeof(Run) <= kOwnerBytes);

inline Bubble& bubble() { return this_run().bubble; }
inline VirtualTime now() { return this_run().clock.present; }

inline bool is_first_process() { return !this_process().is_child; }

/// Whether it is a task of this process. The stack, the fiber and the addresses of any other mean nothing
/// here.
inline bool is_local(const Task& task) { return task.process == this_process().entry; }

}  // namespace reweave::engine

// The race detector's state, by owner: see core/state.h. A Lazy member is defined in the file that uses it.
#pragma once

#include <cstdint>

#include "engine/base/address_range.h"
#include "engine/base/containers.h"
#include "engine/core/state.h"
#include "engine/memory/pool.h"
#include "engine/memory/vector_clock.h"

namespace reweave::engine {
namespace memory {

enum class ChunkId : std::uint32_t;
enum class OriginId : std::uint32_t;
struct AbseilFunctions;
struct Allocations;
struct AllocatorFunctions;
struct DefaultAllocator;
struct FenceClocks;
struct Findings;
struct Locations;
struct MachineLog;
struct OriginTree;
struct PossibleAtomics;
struct Quarantine;
struct SlotTable;
struct WatchedAccesses;

/// Tasks take epochs in blocks, so an epoch alone says whose it is.
inline constexpr Epoch kEpochsPerBlock = 64;

struct EpochOwner {
  Slot slot;
  TaskId task;
};

/// The chunks of shadow.h. It outlasts the run, since the next one must know which pages and chunks to clear.
struct ChunkTable {
  bool is_mapped = false;
  bool freed_chunk_is_filled = false;
  std::uint32_t ever_used = 0;          ///< Chunks from this one on still hold the kernel's zeros.
  LastingVector<std::uintptr_t> pages;  ///< By ChunkId: an address in the page that last had it.
  LastingVector<ChunkId> free;
};

}  // namespace memory

/// What is known by its address in one process, apart from the shadow. A forked child starts without it.
struct DetectedMemory {
  Lazy<memory::Locations> locations;
  Lazy<memory::Allocations> allocations;
};

/// Lasts for one run. Its processes share it, since order passes between them through pipes and the like.
struct DetectorState {
  DetectorState() {
    epoch_owners.push({});
    origins_by_code.reserve(kUsualOrigins);
  }

  /// Even a small test's run makes accesses at about this many places in the code.
  static constexpr std::uint32_t kUsualOrigins = 160;

  bool has_racy_code = false;      ///< Some plain accesses are switch points. See race_facts.h.
  bool keeps_callers = false;      ///< Origins have callers and held locks. See call_stack.h.
  bool keeps_allocations = false;  ///< A report can say where a block was allocated and freed.

  Vector<memory::EpochOwner> epoch_owners;  ///< By block of epochs. The first block is nobody's.
  Map<memory::OriginId> origins_by_code;    ///< The origins that have no callers.
  Map<memory::OriginId> origins_by_path;    ///< The others, by a hash of code, caller and held locks.
  memory::Pool pool;

  memory::VectorClock exit_registrations;  ///< What came before the exit handlers were registered.

  // See weak_memory.h.
  bool has_weak_memory = false;
  bool explains_weak_memory = false;
  bool has_wide_atomics = false;  ///< Some have 16 bytes.
  std::uint32_t explained_departures = 0;
  std::uint32_t stores = 0;          ///< The last StoreNumber.
  std::uint32_t visible_to_all = 0;  ///< The stores up to this one are, since a barrier on all processors.
  std::uint32_t fences = 0;          ///< The last FenceNumber.

  // See hookless_order.h.
  bool awaits_deciding = false;  ///< This is a deciding run, and no epoch in doubt has begun yet.
  bool is_deciding = false;
  bool has_outside_writes =
      false;  ///< A thread outside the bubble, or another process, has changed an atomic.

  std::size_t records_in_overflows = 0;
  bool has_evicted_record = false;

  // By code address.
  Map<bool> is_racy_code;
  Map<bool> is_string_call;

  Lazy<memory::SlotTable> slots;
  Lazy<memory::OriginTree> origins;

  Lazy<memory::Findings> findings;
  Lazy<memory::FenceClocks> fence_clocks;
  Lazy<memory::MachineLog> machine_log;
  Lazy<memory::WatchedAccesses> watched_accesses;
};

/// Lasts across runs: what is known of the loaded code, and what a run leaves for the next one to clear away.
struct DetectorCache {
  unsigned long long loads_scanned = 0;  ///< The loader's count of loads when the modules were last scanned.
  LastingVector<AddressRange> code_without_hooks;
  LastingVector<std::uintptr_t>
      libraries_to_watch;                ///< An address in each of those that is no allocator or sanitizer.
  AddressRange string_code;              ///< See find_string_code.
  const void* classic_locale = nullptr;  ///< What std::locale::classic() refers to.
  bool has_own_malloc = false;           ///< The executable defines it, so its calls do not reach the engine.
  memory::ChunkTable chunks;

  Lazy<memory::AbseilFunctions, Lifetime::worker> abseil;
  Lazy<memory::AllocatorFunctions, Lifetime::worker> allocator_functions;
  Lazy<memory::DefaultAllocator, Lifetime::worker> default_allocator;
  Lazy<memory::PossibleAtomics, Lifetime::worker> possible_atomics;
  Lazy<memory::Quarantine, Lifetime::worker> quarantine;
};

namespace memory {

/// start_detector makes it, before any task has a TaskState.
[[gnu::always_inline]] inline DetectorState& detector_state() { return *this_run().detector.if_made(); }

/// prepare_detector makes it.
[[gnu::always_inline]] inline DetectorCache& detector_cache() { return *worker.detector.if_made(); }

inline const EpochOwner& owner_of(Epoch epoch) {
  return detector_state().epoch_owners[epoch / kEpochsPerBlock];
}

}  // namespace memory
}  // namespace reweave::engine

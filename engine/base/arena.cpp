#include "engine/base/arena.h"

namespace reweave::engine {
namespace {

/// How much has been handed out. It lies after the Run and the Process, in a page that each run writes
/// anyway.
struct alignas(16) Arena {
  std::uintptr_t lasting_low;
  std::uintptr_t run_high;
  void (*on_full)();
};

constexpr std::uintptr_t kHeaderAddress = kRunAddress + kOwnerBytes;
constexpr std::uintptr_t kFirstRunAllocation = kHeaderAddress + sizeof(Arena);

Arena& arena() { return *reinterpret_cast<Arena*>(kHeaderAddress); }

constexpr std::size_t rounded(std::size_t bytes) { return (bytes + 15) & ~std::size_t{15}; }

}  // namespace

void start_arena(void (*on_full)()) { new (&arena()) Arena{kRunAddress, kFirstRunAllocation, on_full}; }

void* allocate_lasting(std::size_t bytes) {
  if (rounded(bytes) > arena().lasting_low - kArenaAddress) arena().on_full();
  arena().lasting_low -= rounded(bytes);
  return reinterpret_cast<void*>(arena().lasting_low);
}

void* allocate_for_run(std::size_t bytes) {
  if (rounded(bytes) > kArenaAddress + kArenaBytes - arena().run_high) arena().on_full();
  return reinterpret_cast<void*>(std::exchange(arena().run_high, arena().run_high + rounded(bytes)));
}

AddressRange arena_in_use() { return {arena().lasting_low, arena().run_high}; }

void reset_run_memory() {
  arena().run_high = kFirstRunAllocation;
  ++run_epoch;
}

}  // namespace reweave::engine

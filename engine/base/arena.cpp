#include "engine/base/arena.h"

namespace reweave::engine {
namespace {

/// How much of the run's memory has been handed out. It lies after the Run, and is shared along with it.
struct alignas(16) Arena {
  std::uintptr_t run_high;
  void (*on_full)();
};

constexpr std::uintptr_t kHeaderAddress = kRunAddress + kOwnerBytes;
constexpr std::uintptr_t kFirstRunAllocation = kHeaderAddress + sizeof(Arena);

constinit std::uintptr_t lasting_low = kRunAddress;

Arena& arena() { return *reinterpret_cast<Arena*>(kHeaderAddress); }

constexpr std::size_t rounded(std::size_t bytes) { return (bytes + 15) & ~std::size_t{15}; }

}  // namespace

void start_arena(void (*on_full)()) { new (&arena()) Arena{kFirstRunAllocation, on_full}; }

void* allocate_lasting(std::size_t bytes) {
  if (rounded(bytes) > lasting_low - kArenaAddress) arena().on_full();
  lasting_low -= rounded(bytes);
  return reinterpret_cast<void*>(lasting_low);
}

void* allocate_for_run(std::size_t bytes) {
  if (rounded(bytes) > kArenaAddress + kArenaBytes - arena().run_high) arena().on_full();
  return reinterpret_cast<void*>(std::exchange(arena().run_high, arena().run_high + rounded(bytes)));
}

AddressRange arena_in_use() { return {lasting_low, arena().run_high}; }

void reset_run_memory() {
  arena().run_high = kFirstRunAllocation;
  ++run_epoch;
}

std::size_t run_memory_used() { return arena().run_high - kRunAddress; }

}  // namespace reweave::engine

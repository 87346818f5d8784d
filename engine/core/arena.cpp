#include "engine/core/arena.h"

#include <sys/mman.h>

#include "engine/core/ending.h"
#include "engine/core/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kArenaBytes = std::size_t{32} << 30;

// Lasting memory grows down from here and a run's memory up, so that a small run needs one page table.
constexpr std::uintptr_t kMiddle = kArenaAddress + kArenaBytes / 2 + (1 << 20);

constinit std::uintptr_t lasting_low = kMiddle;
constinit std::uintptr_t run_high = kMiddle;

constexpr std::size_t rounded(std::size_t bytes) { return (bytes + 15) & ~std::size_t{15}; }

}  // namespace

bool map_arena() {
  return raw_syscall(SYS_mmap, kArenaAddress, kArenaBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) > 0;
}

void* allocate_lasting(std::size_t bytes) {
  if (rounded(bytes) > lasting_low - kArenaAddress)
    refuse("the engine needs more than 16 GiB for this program");
  lasting_low -= rounded(bytes);
  return reinterpret_cast<void*>(lasting_low);
}

void* allocate_for_run(std::size_t bytes) {
  if (rounded(bytes) > kArenaAddress + kArenaBytes - run_high) {
    refuse("the engine needs more than 16 GiB for one run");
  }
  return reinterpret_cast<void*>(std::exchange(run_high, run_high + rounded(bytes)));
}

void reset_run_memory() {
  run_high = kMiddle;
  ++run_epoch;
}

}  // namespace reweave::engine

#include "engine/kernel/host/layout.h"

#include <sys/mman.h>

#include "engine/base/random_source.h"
#include "engine/core/log.h"
#include "engine/platform/fiber.h"
#include "engine/platform/heap_shift.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kMostHeapPages = 1 << 13;
constexpr std::uint64_t kMostMappingPages = 1 << 16;
/// These come out of the stack's limit, so they are few.
constexpr std::uint64_t kMostStackPages = 32;

/// Threads' stacks are mapped ahead of time. Leaving out a few gives each thread another.
constexpr std::uint64_t kMostStacksSkipped = 3;

}  // namespace

void shift_layout() {
  const std::uint64_t seed = settings().setup.layout_seed;
  if (seed == 0) return;
  RandomSource random(seed);
  shift_heap((1 + random.below(kMostHeapPages)) * kLayoutPageBytes);
  // Linux maps downwards, so later mappings lie below this one.
  raw_syscall(SYS_mmap, 0, (1 + random.below(kMostMappingPages)) * kLayoutPageBytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (std::uint64_t left = random.below(kMostStacksSkipped + 1); left != 0; --left) take_spare_fiber(0);
}

std::size_t main_stack_gap() {
  const std::uint64_t seed = settings().setup.layout_seed;
  return seed == 0 ? 0 : RandomSource(~seed).below(kMostStackPages) * kLayoutPageBytes;
}

}  // namespace reweave::engine

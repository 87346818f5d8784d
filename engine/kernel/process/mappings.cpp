#include "engine/kernel/process/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "engine/core/shared_memory.h"

namespace reweave::engine {
namespace {

std::size_t in_whole_pages(std::size_t bytes) {
  constexpr std::size_t kPageBytes = 4096;
  return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
}

std::uint64_t mapped_file(const Call& call) {
  struct stat status{};
  const bool is_file = (call.get<int>(3) & MAP_ANONYMOUS) == 0 &&
                       raw_syscall(SYS_fstat, call.get<int>(4), &status) == 0 && S_ISREG(status.st_mode);
  // No two allocations of a run have the same address.
  return is_file ? fold(status.st_dev, status.st_ino) : reinterpret_cast<std::uintptr_t>(allocate_for_run(1));
}

}  // namespace

void note_mapping_changed(const Call& call, long result) {
  const auto address = static_cast<std::uintptr_t>(result);
  const auto given = call.get<std::uintptr_t>(0);
  const std::size_t size = in_whole_pages(call.get<std::size_t>(1));
  if (call.number == SYS_mmap) {
    if ((call.get<int>(3) & MAP_SHARED) == 0) return forget_shared_memory(address, size);
    note_shared_memory({address, size, mapped_file(call), call.get<std::uint64_t>(5)});
  } else if (call.number == SYS_munmap) {
    forget_shared_memory(given, size);
  } else if (call.number == SYS_shmat) {
    shmid_ds segment{};
    raw_syscall(SYS_shmctl, call.words[0], IPC_STAT, &segment);
    note_shared_memory(
        {address, in_whole_pages(segment.shm_segsz), fold(SYS_shmat, call.get<unsigned>(0)), 0});
  } else if (const SharedMapping* found = find_shared_memory(call.get<const void*>(0))) {
    const SharedMapping old = *found;
    if (call.number == SYS_shmdt) return forget_shared_memory(old.begin, old.size);
    forget_shared_memory(given, size);
    note_shared_memory(
        {address, in_whole_pages(call.get<std::size_t>(2)), old.file, old.offset + (given - old.begin)});
  }
}

}  // namespace reweave::engine

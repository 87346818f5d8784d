#include "engine/kernel/process/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "engine/core/shared_memory.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/process/system_ipc.h"
#include "engine/platform/file_key.h"

namespace reweave::engine {
namespace {

std::size_t in_whole_pages(std::size_t bytes) {
  constexpr std::size_t kPageBytes = 4096;
  return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
}

SharedMapping describe_mapping(const Call& call, std::uintptr_t address, std::size_t size) {
  struct stat status{};
  const bool is_file = (call.get<int>(3) & MAP_ANONYMOUS) == 0 &&
                       raw_syscall(SYS_fstat, call.get<int>(4), &status) == 0 && S_ISREG(status.st_mode);
  // No two allocations of a run have the same address.
  const std::uint64_t file =
      is_file ? file_key(status) : reinterpret_cast<std::uintptr_t>(allocate_for_run(1));
  return {address, size, file, call.get<std::uint64_t>(5),
          is_file && status.st_nlink != 0 && !has_asked_to_create(file)};
}

}  // namespace

void note_mapping_changed(const Call& call, long result) {
  const auto address = static_cast<std::uintptr_t>(result);
  const auto given = call.get<std::uintptr_t>(0);
  const std::size_t size = in_whole_pages(call.get<std::size_t>(1));
  if (call.number == SYS_mmap) {
    if ((call.get<int>(3) & MAP_SHARED) == 0) return forget_shared_memory(address, size);
    note_shared_memory(describe_mapping(call, address, size));
  } else if (call.number == SYS_munmap) {
    forget_shared_memory(given, size);
  } else if (call.number == SYS_shmat) {
    shmid_ds segment{};
    raw_syscall(SYS_shmctl, call.words[0], IPC_STAT, &segment);
    note_shared_memory({address, in_whole_pages(segment.shm_segsz), fold(SYS_shmat, call.get<unsigned>(0)), 0,
                        !has_created(IpcKind::memory)});
  } else if (const SharedMapping* found = find_shared_memory(call.get<const void*>(0))) {
    const SharedMapping old = *found;
    if (call.number == SYS_shmdt) return forget_shared_memory(old.begin, old.size);
    forget_shared_memory(given, size);
    note_shared_memory({address, in_whole_pages(call.get<std::size_t>(2)), old.file,
                        old.offset + (given - old.begin), old.is_foreign});
  }
}

}  // namespace reweave::engine

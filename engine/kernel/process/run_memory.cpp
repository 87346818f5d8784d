#include "engine/kernel/process/run_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "engine/core/baton.h"
#include "engine/core/log.h"
#include "engine/core/picker.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/kernel_signals.h"

namespace reweave::engine {
namespace {

static_assert(kSharedRunOffset + kRunMemoryBytes <= kLaneFileBytes);

/// An exhaustive search keeps what it has learned in the first process's own memory.
class PickerInFirstProcess final : public PickerWrapper {
 public:
  explicit PickerInFirstProcess(Picker& inner) : PickerWrapper(inner) {}

  Task& pick(const Candidates& from, Task* current) override {
    return *run_in_first_process([this, &from, current] { return &inner_.pick(from, current); });
  }
  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    return run_in_first_process(
        [this, &task, kind, alternatives] { return inner_.choose(task, kind, alternatives); });
  }
  bool wants_spurious_wakeup(const Candidates& from) override {
    return run_in_first_process([this, &from] { return inner_.wants_spurious_wakeup(from); });
  }
  void on_spawn(Task* parent, Task& child) override {
    run_in_first_process([this, parent, &child] { inner_.on_spawn(parent, child); });
  }
  bool consult_outside(bool idle) override {
    return run_in_first_process([this, idle] { return inner_.consult_outside(idle); });
  }
  std::uint64_t observe(Task& task, std::uint64_t observed) override {
    return run_in_first_process([this, &task, observed] { return inner_.observe(task, observed); });
  }
  void on_end() override {
    run_in_first_process([this] { inner_.on_end(); });
  }
};

/// Puts a new mapping, with what has been used of the present one, in its place.
bool replace_run_memory(int flags, int file, std::size_t offset) {
  const long fresh =
      raw_syscall(SYS_mmap, 0, kRunMemoryBytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
  if (fresh < 0) return false;
  std::memcpy(reinterpret_cast<void*>(fresh), reinterpret_cast<const void*>(kRunAddress), run_memory_used());
  return raw_syscall(SYS_mremap, fresh, kRunMemoryBytes, kRunMemoryBytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                     kRunAddress) >= 0;
}

}  // namespace

void share_run() {
  if (has_process_table()) return;
  system_call_watcher = nullptr;  // From here on no snapshot can be taken, or restored in place.
  const int file = open_lane_file();
  const bool is_shared = replace_run_memory(MAP_SHARED, file, kSharedRunOffset);
  raw_syscall(SYS_close, file);
  if (!is_shared) end_as_unmodelled("a child process, with no descriptor or address space to spare");
  add_trait(trait::kSharedRun | trait::kUnmodelledOrder);
  // A real signal must wait until a task collects it, since its process may not have the baton.
  hold_kernel_signals(~SignalSet{0});
  make_process_table();
  process_table().images.push(hash_of_modules());
  publish_descriptors();
  if (lane().plan.method == Method::exhaustive)
    bubble().picker = &make_for_run<PickerInFirstProcess>(*bubble().picker);
}

int open_lane_file() {
  const long file = raw_syscall(SYS_open, worker.lane_path.data(), O_RDWR);
  if (file < 0) return -1;
  const int hidden = hidden_duplicate(static_cast<int>(file));
  raw_syscall(SYS_close, file);
  raw_syscall(SYS_fcntl, hidden, F_SETFD, 0);
  return hidden;
}

void map_shared_run(int lane_file) {
  raw_syscall(SYS_mmap, kRunAddress, kRunMemoryBytes, PROT_READ | PROT_WRITE,
              MAP_SHARED | MAP_NORESERVE | MAP_FIXED, lane_file, kSharedRunOffset);
}

void unshare_run() {
  if (std::exchange(this_process().entry, nullptr) != nullptr &&
      !replace_run_memory(MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
    exit_process(127);
}

}  // namespace reweave::engine

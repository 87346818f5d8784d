#include "engine/memory/store_buffers.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace reweave::engine::memory {
namespace {

/// A stale access misses only recent stores, so the log keeps between this many accesses and twice as many.
constexpr std::uint32_t kLoggedAccesses = 1 << 14;

/// The accesses that some path leads to from a first one.
class Reach {
 public:
  /// Adds what comes after `access` on its object. Returns whether any of that is new.
  bool follow(const MachineAccess& access) {
    if (access.object == nullptr) return false;
    const double next = access.writes ? access.rank : std::nextafter(access.rank, kNoRank);
    if (next >= first_rank(access)) return false;
    first_ranks_[key_of(access)] = next;
    return true;
  }

  /// Goes through the log once. Returns whether the last access is reached, through its task or its object.
  bool sweep(const Vector<MachineAccess>& log, bool& has_grown) {
    Map<Progress> tasks;
    for (const MachineAccess& access : log) {
      Progress& task = tasks[raw(access.task)];
      const bool by_task = task.after_load || (task.after_store && (access.writes || access.is_locked));
      const bool by_object =
          access.object != nullptr && !access.reads_own_store &&
          (access.rank > first_rank(access) || (access.rank == first_rank(access) && !access.writes));
      if (!by_task && !by_object) continue;
      if (&access == &log.back()) return true;
      (access.writes && !access.is_locked ? task.after_store : task.after_load) = true;
      has_grown |= follow(access);
    }
    return false;
  }

 private:
  static constexpr double kNoRank = std::numeric_limits<double>::infinity();

  struct Progress {
    bool after_load;  ///< Or after a locked instruction: all that the task does later is reached.
    bool after_store;
  };

  static std::uint64_t key_of(const MachineAccess& access) {
    return reinterpret_cast<std::uintptr_t>(access.object);
  }

  [[nodiscard]] double first_rank(const MachineAccess& access) const {
    const double* known = first_ranks_.find(key_of(access));
    return known != nullptr ? *known : kNoRank;
  }

  Map<double> first_ranks_;  ///< By object: the stores from this rank on are reached.
};

}  // namespace

struct MachineLog {
  Vector<MachineAccess> accesses;
  double synchronisations = 0;
};

void log_machine_access(const MachineAccess& access) {
  Vector<MachineAccess>& log = (*detector_state().machine_log).accesses;
  if (log.size() == 2 * kLoggedAccesses) {
    std::copy(log.begin() + kLoggedAccesses, log.end(), log.begin());
    while (log.size() > kLoggedAccesses) log.pop();
  }
  log.push(access);
}

void log_locked_update(TaskId task, const void* object) {
  log_machine_access({object, ++(*detector_state().machine_log).synchronisations, task, true, true});
}

bool x86_allows_last_access() {
  const Vector<MachineAccess>& log = (*detector_state().machine_log).accesses;
  Reach reach;
  for (bool has_grown = reach.follow(log.back()); std::exchange(has_grown, false);) {
    if (reach.sweep(log, has_grown)) return false;
  }
  return true;
}

}  // namespace reweave::engine::memory

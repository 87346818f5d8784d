#include "engine/worker/restart.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/scratch.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"
#include "engine/snapshot/area.h"
#include "engine/snapshot/keeper.h"
#include "engine/snapshot/snapshot.h"
#include "engine/worker/batch.h"
#include "engine/worker/factory.h"
#include "engine/worker/pickers.h"
#include "engine/worker/stages.h"

namespace reweave::engine {
namespace {

/// A snapshot that serves no run has cost a fork. After each in a row, twice as many workers go without.
constexpr std::uint32_t kMostDoublings = 8;

/// After this many, a lane takes only early snapshots.
constexpr std::uint32_t kMostLateMisses = 3;

enum class Point : std::uint8_t { early, late, body };

/// What the lane's snapshot was taken for. The lane and its workers share it, and it starts as zeros.
struct SnapshotKey {
  Point point;
  bool can_fork;
  bool is_detailed;
  std::uint32_t late_misses;  ///< Set-ups in a row that came to no late snapshot.
  std::uint32_t unused_in_a_row;
  std::uint32_t workers_to_skip;
  std::uint64_t surroundings;
  Settings settings;
  Plan plan;
};

SnapshotKey& snapshot_key() { return snapshot::in_area<SnapshotKey>(snapshot::Area::key); }

std::uint64_t hash_surroundings() {
  std::uint64_t hash = std::hash<std::string_view>()(lane().folder.data());
  for (const std::uint64_t fact : lane().learned.view()) hash = fold(hash, fact);
  return hash;
}

/// Without what each run takes from its plan.
Settings without_seeds(Settings common) {
  common.setup = {};
  common.run_seed = 0;
  return common;
}

/// Whether what a run of the plan does up to its first spawn depends on its set-up alone.
bool has_common_start(const Plan& plan) { return plan.is_varied || plan.method == Method::default_policy; }

bool wants_late_snapshot() {
  return lane().plan.shares_setup && has_common_start(lane().plan) &&
         snapshot_key().late_misses < kMostLateMisses;
}

bool suits_order() {
  const SnapshotKey& key = snapshot_key();
  return key.surroundings == hash_surroundings() &&
         without_seeds(key.settings) == without_seeds(settings()) &&
         (key.point != Point::late || key.is_detailed == lane().order.detailed);
}

bool suits_plan() {
  const SnapshotKey& key = snapshot_key();
  const Plan& plan = lane().plan;
  if (key.point != Point::late) return key.point == Point::body || !wants_late_snapshot();
  return has_common_start(plan) && plan.is_varied == key.plan.is_varied &&
         (plan.is_varied ? plan.setup == key.plan.setup : settings() == key.settings);
}

bool note_fork(ForkCause cause) {
  if (cause) lane().tally.fork_cause = cause;
  return static_cast<bool>(cause);
}

bool may_use_snapshot() { return lane().order.may_restore && (lane().tally.traits & kTouchesOutside) == 0; }

bool may_take_snapshot() {
  if (!may_use_snapshot() || snapshot::keeper_process() != 0) return false;
  if (has_sanitized_fibers()) return !note_fork({ForkReason::sanitizer});
  if (!worker.can_trap) return !note_fork({ForkReason::unsupported});
  std::uint32_t& to_skip = snapshot_key().workers_to_skip;
  if (to_skip == 0) return true;
  --to_skip;
  return false;
}

/// A program's run has ended, and its process is about to.
void run_again_in_place() {
  if (lane().phase != Phase::concluded || lane().outcome.ending != Ending::completed) return;
  if (!can_restore()) return;
  snapshot::release_descriptors();
  note_input_offset(*worker.lane_files);
  if (!count_run()) finish_order(*worker.lane_files);
  restart();
}

void leave_after_failed_restore(ForkReason reason) {
  note_fork({reason});
  hand_back();
}

void take_late_snapshot();

constexpr snapshot::Hooks kProgramHooks{take_late_snapshot, run_again_in_place, leave_after_failed_restore};

/// Returns whether there is one now.
bool take_snapshot(Point point) {
  const std::optional<RunStart> start = snapshot::take(
      point == Point::body ? snapshot::Hooks{.after_failed_restore = leave_after_failed_restore}
                           : kProgramHooks);
  if (!start) return !note_fork({ForkReason::unsupported});
  SnapshotKey& key = snapshot_key();
  lane().start = *start;
  lane().phase = Phase::running;
  if (*start != RunStart::fresh) {
    key.unused_in_a_row = key.workers_to_skip = 0;
    return true;
  }
  key.point = point;
  key.can_fork = point != Point::body && snapshot::can_fork();  // A body's set-up is not watched.
  key.surroundings = hash_surroundings();
  key.settings = settings();
  key.is_detailed = lane().order.detailed;
  key.plan = lane().plan;
  key.workers_to_skip = (1U << std::min(key.unused_in_a_row++, kMostDoublings)) / 2;
  return true;
}

void take_late_snapshot() {
  system_call_watcher = nullptr;
  if (lane().outcome.has(kTouchesOutside | trait::kStartedChild | trait::kSharedRun) ||
      worker.has_outside_threads)
    return;
  if (lane().phase != Phase::running || !take_snapshot(Point::late)) return;
  snapshot_key().late_misses = 0;
  adopt_plan();
}

bool has_children() {
  siginfo_t child{};
  return raw_syscall(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT, nullptr) != -ECHILD;
}

}  // namespace

pid_t fork_from_snapshot() {
  SnapshotKey& key = snapshot_key();
  if (snapshot::keeper_process() == 0 || !may_use_snapshot()) return 0;
  const pid_t process = key.can_fork && suits_order() && suits_plan() ? snapshot::fork_from_keeper() : 0;
  if (process == 0) {
    key.can_fork = false;
    snapshot::end_keeper();
  }
  return process;
}

void snapshot_program() {
  if (!may_take_snapshot()) return;
  if (wants_late_snapshot()) {
    ++snapshot_key().late_misses;
    snapshot::watch_set_up(kProgramHooks);
  } else {
    prepare_snapshot();
    take_snapshot(Point::early);
  }
}

bool awaits_late_snapshot() { return snapshot::is_watching_set_up(); }

void measure_setup() {
  if (!has_sanitized_fibers()) lane().tally.setup_pages = snapshot::count_written_pages();
}

void snapshot_at_first_spawn() {
  if (awaits_late_snapshot()) take_late_snapshot();
}

void set_up_body(void (*set_up)(void*), void* argument) {
  const bool is_wanted = worker.lane_files.if_made() != nullptr && may_take_snapshot();
  const std::uint64_t shared_before = is_wanted ? snapshot::hash_shared_state() : 0;
  set_up(argument);
  if (!is_wanted || worker.tasks_left != INT64_MAX) return;
  if (worker.has_outside_threads) {
    note_fork({ForkReason::outside_thread});
  } else if (snapshot::hash_shared_state() != shared_before || !is_scratch_folder_untouched() ||
             has_children()) {
    note_fork({ForkReason::set_up});
  } else {
    std::fflush(stdout);  // Or every run would write it.
    prepare_snapshot();
    take_snapshot(Point::body);
  }
}

bool can_restore() { return snapshot::is_taken() && !note_fork(snapshot::obstacle()); }

void restart() {
  const Lane& shared = lane();
  const bool is_new_plan = shared.run_in_plan == 0;
  const bool is_new_order = is_new_plan && shared.plan_index == 0;
  if (shared.order.may_restore && can_restore() && (!is_new_order || suits_order()) &&
      (!is_new_plan || suits_plan()))
    snapshot::restore();
  hand_back();
}

}  // namespace reweave::engine

#include "engine/worker/orphans.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "engine/core/descendants.h"
#include "engine/core/log.h"
#include "engine/platform/raw_syscall.h"
#include "engine/snapshot/keeper.h"

namespace reweave::engine {
namespace {

struct Sweep {
  pid_t worker_id;
  bool kills;
  bool has_met_any = false;
};

/// A child's ID is no other process's until this one has reaped it.
void sweep_child(pid_t child, void* data) {
  auto& sweep = *static_cast<Sweep*>(data);
  if (child == sweep.worker_id || child == snapshot::keeper_process()) return;
  const bool is_killed = sweep.kills && raw_syscall(SYS_kill, child, SIGKILL) == 0;
  const long reaped = raw_syscall(SYS_wait4, child, nullptr, __WALL | (is_killed ? 0 : WNOHANG), nullptr);
  sweep.has_met_any |= sweep.kills ? reaped == child : reaped == 0;
}

bool sweep_children(pid_t worker_id, bool kills) {
  Sweep sweep{worker_id, kills};
  for_each_real_child(sweep_child, &sweep);
  return sweep.has_met_any;
}

}  // namespace

void adopt_orphans() { raw_syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1); }

bool reap_orphans(pid_t worker_id) { return sweep_children(worker_id, false); }

void end_orphans() {
  Outcome& outcome = lane().outcome;
  if (is_preparation()) {
    // A program that leaves nothing behind, and whose child has started a thread, is a test with its own
    // runner.
    if (outcome.has(trait::kThreadInChild) && !reap_orphans(0)) outcome.traits |= trait::kStartedThread;
  } else if (!outcome.has(trait::kWrapper)) {
    // The children of each that dies are the lane's next.
    while (sweep_children(0, true)) {
    }
  }
}

}  // namespace reweave::engine

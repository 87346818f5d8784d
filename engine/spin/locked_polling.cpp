#include "engine/spin/locked_polling.h"

#include <optional>

#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/spin/recurrence.h"
#include "engine/spin/state_hash.h"

namespace reweave::engine {

struct LockedPolling {
  /// One attempt to see the state come round.
  struct Attempt {
    std::uint32_t checks = 0;
    Recurrence locals;
    std::optional<std::uint64_t> memory;
    std::uint64_t first_event = 0;  ///< This and the time are as of `memory`.
    VirtualTime time{};
  };

  std::uint64_t busy_since = ~std::uint64_t{0};
  std::uint64_t next_attempt = 0;  ///< In turns of the stretch.
  Attempt attempt;
};

namespace {

constexpr std::uint64_t kTurnsBeforeFirstAttempt = 1 << 15;
/// Checks fall on the same step of an iteration again after at most as many of them as it has steps. Seeing
/// that twice takes up to four times as many, so this serves for iterations of 16 steps.
constexpr std::uint32_t kChecksPerAttempt = 64;

/// Whether all that the operation can change is in the program's memory, once its locks are released.
bool stays_in_memory(Op op) {
  switch (op) {
    case Op::resume:
    case Op::lock:
    case Op::try_lock:
    case Op::unlock:
    case Op::read_lock:
    case Op::try_read_lock:
    case Op::read_unlock:
    case Op::atomic_load:
    case Op::atomic_store:
    case Op::atomic_update:
    case Op::compare_exchange:
    case Op::fence:
    case Op::load:
    case Op::store:
    case Op::after_locked:
    case Op::polled_load:
      return true;
    default:
      return is_locked(op);
  }
}

bool steps_stay_in_memory(std::uint64_t first_event) {
  Event event;
  for (EventReader reader(lane().events.view().subspan(first_event)); reader.next(event);) {
    if (event.kind == EventKind::step && !stays_in_memory(lane().sites.items[raw(event.site()) - 1].op))
      return false;
  }
  return true;
}

/// Returns whether the attempt is over.
bool continue_attempt(const Task& task, LockedPolling::Attempt& attempt) {
  const Frame frame = frame_of_caller(task);
  if (frame.stack_pointer == 0 || ++attempt.checks > kChecksPerAttempt) return true;
  if (attempt.locals.add(fold(hash_locals(task, frame), raw(task.pending.op))) == 0) return false;
  const std::optional<std::uint64_t> memory = hash_memory(task, frame);
  if (!attempt.memory) {
    attempt.memory = memory;
    attempt.first_event = lane().events.size;
    attempt.time = now();
    return !memory;
  }
  if (memory != attempt.memory || !steps_stay_in_memory(attempt.first_event)) return true;
  // A loop that reads the clock in seconds has the same state for a long time, and makes the clock move.
  const bool has_outside = worker.has_outside_threads || this_run().has_forked || settings().has_peers;
  note_idle_loop(now() != attempt.time || has_outside || is_preparation());
  return true;
}

}  // namespace

void check_for_locked_polling() {
  const Task* task = current_task();
  const std::uint64_t busy_since = this_run().spinning.busy_since;
  const std::uint64_t busy = turns() - busy_since;
  if (busy < kTurnsBeforeFirstAttempt || makes_every_step()) return;
  LockedPolling& polling = *this_run().locked_polling;
  if (polling.busy_since != busy_since) polling = {busy_since, kTurnsBeforeFirstAttempt, {}};
  if (busy < polling.next_attempt) return;
  const bool is_alone =
      task != nullptr && task->ready() && bubble().ready.size() == 1 && bubble().external.empty();
  if (is_alone && !continue_attempt(*task, polling.attempt)) return;
  polling.attempt = {};
  polling.next_attempt = 2 * busy;
}

}  // namespace reweave::engine

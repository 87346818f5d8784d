#include "engine/sync/barrier.h"

#include <array>

#include "engine/core/interrupt.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/platform/glibc_sync.h"

namespace reweave::engine {
namespace {

struct Barrier : Object {
  static constexpr ObjectKind kKind = ObjectKind::barrier;
  TaskQueue waiters;
  std::uint32_t arrived = 0;
  std::uint64_t round = 0;
  /// A task may arrive for the next round before another has left this one.
  std::array<SyncClock, 2> arrivals;
};

}  // namespace

bool arrive_at_barrier(Task& task, pthread_barrier_t* native, Code code) {
  auto& barrier = object_at<Barrier>(native);
  perform(task, {Op::arrive, &barrier, code});
  escape_if_shared(native, "barrier");
  const std::uint64_t round = barrier.round;
  order_release(task, barrier.arrivals[round % 2]);
  const bool is_last = ++barrier.arrived >= threads_needed(native);
  if (is_last) {
    barrier.arrived = 0;
    ++barrier.round;
    while (Task* waiter = barrier.waiters.front()) {
      barrier.waiters.remove(*waiter);
      wake(*waiter);
    }
  }
  while (barrier.round == round) {
    barrier.waiters.push(task);
    park_interruptibly(task, {Op::wake_up, &barrier, code});
    if (task.queue != nullptr) barrier.waiters.remove(task);
    if (task.interrupted) handle_interruptions(task);
  }
  order_acquire(task, barrier.arrivals[round % 2]);
  if (is_last) resume(task, code);
  return is_last;
}

void forget_barrier(pthread_barrier_t* native) { forget_object<Barrier>(native); }

}  // namespace reweave::engine

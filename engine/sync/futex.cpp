#include "engine/sync/futex.h"

#include <cerrno>

#include "engine/core/interrupt.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/sync/waiters.h"

namespace reweave::engine {
namespace {

struct Futex : Object {
  static constexpr ObjectKind kKind = ObjectKind::futex;
  TaskQueue waiters;
};

Futex& futex_at(FutexWord word) {
  return word.is_private ? private_object_at<Futex>(word.address) : object_at<Futex>(word.address);
}

long wake_waiters(Task& task, Futex& futex, std::uint32_t most, std::uint32_t mask) {
  long woken = 0;
  if (most >= futex.waiters.size()) {
    for (Task* next = futex.waiters.front(); next != nullptr;) {
      Task& waiter = *std::exchange(next, next->next);
      if ((waiter.wait_mask & mask) == 0) continue;
      futex.waiters.remove(waiter);
      wake(waiter);
      ++woken;
    }
  } else {
    for (Task* waiter = nullptr;
         woken < most && (waiter = take_waiter(task, futex.waiters, mask)) != nullptr;) {
      wake(*waiter);
      ++woken;
    }
  }
  return woken;
}

}  // namespace

long futex_wait(Task& task, FutexWord word, std::uint32_t expected, std::uint32_t mask, Code code,
                const Wait& wait) {
  auto& futex = futex_at(word);
  perform(task, {Op::futex_wait, &futex, code});
  if (worker.observer != nullptr) worker.observer->on_compare(task, word.address);
  if (__atomic_load_n(word.address, __ATOMIC_SEQ_CST) != expected) {
    record_failed_attempt(task);
    return -EAGAIN;
  }
  task.wait_mask = mask;
  futex.waiters.push(task);
  const Woken woken = park_interruptibly(task, {Op::wake_up, &futex, code}, wait);
  if (task.queue != nullptr) task.queue->remove(task);
  if (woken == Woken::by_timeout) return -ETIMEDOUT;
  if (woken == Woken::interrupted) return -EINTR;
  order_acquire(task, futex.order);
  if (task.pending.object != &futex) order_acquire(task, task.pending.object->order);  // It was requeued.
  return 0;
}

long futex_wake(Task& task, FutexWord word, std::uint32_t most, std::uint32_t mask, Code code) {
  auto& futex = futex_at(word);
  perform(task, {Op::futex_wake, &futex, code});
  order_release(task, futex.order);
  const long woken = wake_waiters(task, futex, most, mask);
  resume(task, code);
  return woken;
}

long futex_requeue(Task& task, FutexWord word, std::optional<std::uint32_t> expected,
                   std::uint32_t most_woken, FutexWord target, std::uint32_t most_moved, Code code) {
  auto& futex = futex_at(word);
  perform(task, {Op::futex_wake, &futex, code});
  if (expected && __atomic_load_n(word.address, __ATOMIC_SEQ_CST) != *expected) {
    record_failed_attempt(task);
    return -EAGAIN;
  }
  order_release(task, futex.order);
  long count = wake_waiters(task, futex, most_woken, ~0U);
  for (std::uint32_t left = std::min(most_moved, futex.waiters.size()); left > 0; --left, ++count) {
    auto& other = futex_at(target);
    add_trait(trait::kUnmodelledOrder);
    Task& waiter = *futex.waiters.front();
    futex.waiters.remove(waiter);
    other.waiters.push(waiter);
    label_pending(waiter, {Op::wake_up, &other, waiter.pending.code});
  }
  resume(task, code);
  return count;
}

bool is_known_futex(const std::uint32_t* word) { return find_object<Futex>(word) != nullptr; }

}  // namespace reweave::engine

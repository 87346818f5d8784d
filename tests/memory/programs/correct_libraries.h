// The scenarios of correct.cpp that use other people's libraries, or the annotations that those make.
#pragma once

#include <absl/base/internal/spinlock.h>
#if __has_include(<concurrentqueue/moodycamel/blockingconcurrentqueue.h>)
#include <concurrentqueue/moodycamel/blockingconcurrentqueue.h>
#else
#include <concurrentqueue/blockingconcurrentqueue.h>
#endif
#include <sanitizer/tsan_interface.h>

#include <memory>

#include "tests/memory/programs/sharing.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void AnnotateBenignRaceSized(const char*, int, const volatile void*, std::size_t, const char*);
// NOLINTEND(readability-identifier-naming)

/// From 1.0.4 the queue frees a block by default, after an update with only release order. That is a true
/// race.
struct QueueTraits : moodycamel::ConcurrentQueueDefaultTraits {
  static constexpr bool RECYCLE_ALLOCATED_BLOCKS = true;  // NOLINT(readability-identifier-naming)
};

/// Each producer sends `items`.
template <int Consumers>
void use_queue(int items) {
  moodycamel::BlockingConcurrentQueue<std::unique_ptr<int>, QueueTraits> queue(32);
  const auto produce = [&] {
    for (int item = 0; item < items; ++item) queue.enqueue(std::make_unique<int>(item));
  };
  std::atomic<int> sum = 0;
  const auto consume = [&] {
    for (int count = 0; count < 2 * items / Consumers; ++count) {
      std::unique_ptr<int> item;
      queue.wait_dequeue(item);
      sum.fetch_add(*item, kRelaxed);
    }
  };
  in_parallel(produce, produce, consume, [&] {
    if (Consumers == 2) consume();
  });
  assert(sum == items * (items - 1));
}

/// Enough items that the queue reuses its blocks of 32.
inline void concurrent_queue() {
  use_queue<1>(70);
  use_queue<2>(70);
}

inline void annotations() {
  struct Abseil {
    absl::base_internal::SpinLock native;
    void lock() { native.Lock(); }
    void unlock() { native.Unlock(); }
  } abseil;
  exclude(abseil);

  // Only the annotations give this lock any order.
  struct Annotated {
    std::atomic<bool> taken = false;
    void lock() {
      __tsan_mutex_pre_lock(this, 0);
      while (taken.exchange(true, kRelaxed));
      __tsan_mutex_post_lock(this, 0, 0);
    }
    void unlock() {
      __tsan_mutex_pre_unlock(this, 0);
      taken.store(false, kRelaxed);
      __tsan_mutex_post_unlock(this, 0);
    }
  } annotated;
  exclude(annotated);

  std::atomic<bool> flag = false;
  hand_over(
      [&] {
        __tsan_release(&flag);
        flag.store(true, kRelaxed);
      },
      [&] {
        while (!flag.load(kRelaxed));
        __tsan_acquire(&flag);
      });
  int statistic = 0;
  AnnotateBenignRaceSized(__FILE__, __LINE__, &statistic, sizeof statistic, "only an estimate");
  in_parallel([&] { ++statistic; }, [&] { ++statistic; });
}

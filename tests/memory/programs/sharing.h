// Plain data that only the synchronisation under test protects.
#pragma once

#include <atomic>
#include <cassert>
#include <mutex>

#include "tests/memory/programs/scenario.h"

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;

/// Two tasks share a plain variable, which only `send` and `receive` order.
template <class Send, class Receive>
void hand_over(Send send, Receive receive) {
  int data = 0;
  in_parallel(
      [&] {
        data = 1;
        send();
      },
      [&] {
        receive();
        assert(data == 1);
        data = 2;
      });
}

struct PublishedNode {
  int plain = 1;
  int atomic = 1;  ///< Initialised plainly.
};

/// One task publishes a node with `order`. The other gets it from a compare-exchange that fails with relaxed
/// order.
template <class Use>
void follow_failed_exchange(std::memory_order order, Use use) {
  std::atomic<PublishedNode*> head = nullptr;
  in_parallel([&] { head.store(new PublishedNode, order); },
              [&] {
                PublishedNode* seen = nullptr;
                while (head.compare_exchange_strong(seen, nullptr, kAcquire, kRelaxed))
                  std::this_thread::yield();
                use(*seen);
              });
  delete head.load();
}

inline void load_atomic_of(PublishedNode& node) { opaque(__atomic_load_n(&node.atomic, __ATOMIC_RELAXED)); }

template <class Lock>
void exclude(Lock& lock) {
  int count = 0;
  const auto add = [&] {
    const std::lock_guard guard(lock);
    ++count;
  };
  in_parallel(add, add, add);
  assert(count == 3);
}

// A bug that needs one preemption: the lock is let go between the read and the write.
#pragma once

#include <reweave/reweave.h>

#include <mutex>
#include <thread>

inline void lose_an_update() {
  std::mutex mutex;
  int total = 0;
  const auto add = [&] {
    std::unique_lock lock(mutex);
    const int seen = total;
    lock.unlock();
    lock.lock();
    total = seen + 1;
  };
  std::thread other(add);
  add();
  other.join();
  reweave::check(total == 2, "both updates count");
}

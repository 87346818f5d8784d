// Uses of the system's Abseil, which was built without hooks or annotations.
#include <absl/base/call_once.h>
#include <absl/synchronization/barrier.h>
#include <absl/synchronization/blocking_counter.h>
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>

#include <cassert>

#include "tests/memory/programs/scenario.h"

namespace {

void mutexes() {
  absl::Mutex mutex;
  int count = 0;
  in_parallel(
      [&] {
        absl::ReleasableMutexLock lock(&mutex);
        ++count;
        lock.Release();
      },
      [&] {
        while (!mutex.TryLock()) std::this_thread::yield();
        ++count;
        mutex.Unlock();
      },
      [&] {
        const absl::ReaderMutexLock lock(&mutex);
        std::this_thread::yield();
        opaque(count);
      });
}

void conditions() {
  absl::Mutex mutex;
  absl::CondVar changed;
  int stage = 0;
  const auto reaches = [&](int wanted) { return [&stage, wanted] { return stage == wanted; }; };
  in_parallel(
      [&] {
        const auto first = reaches(1);
        const auto third = reaches(3);
        const absl::MutexLock lock(&mutex, absl::Condition(&first));
        ++stage;
        changed.Signal();
        mutex.Await(absl::Condition(&third));
        ++stage;
      },
      [&] {
        const absl::MutexLock lock(&mutex);
        ++stage;
        while (stage != 2) changed.Wait(&mutex);
        ++stage;
      });
}

void events() {
  absl::Notification ready;
  absl::BlockingCounter readers(2);
  absl::Barrier barrier(2);
  absl::once_flag once;
  int data = 0;
  int setting = 0;
  const auto read = [&] {
    absl::call_once(once, [&] {
      std::this_thread::yield();
      setting = 1;
    });
    assert(data == 1 && setting == 1);
    readers.DecrementCount();
  };
  in_parallel(
      [&] {
        ready.WaitForNotification();
        read();
        barrier.Block();
        assert(data == 2);
      },
      [&] {
        while (!ready.HasBeenNotified()) std::this_thread::yield();
        read();
      },
      [&] {
        data = 1;
        ready.Notify();
        readers.Wait();
        data = 2;
        barrier.Block();
      });
}

void write_under_read_lock() {
  absl::Mutex mutex;
  int count = 0;
  const auto add = [&] {
    const absl::ReaderMutexLock lock(&mutex);
    ++count;
  };
  in_parallel(add, add);
}

void lost_update() {
  absl::Mutex mutex;
  int count = 0;
  const auto add = [&] {
    mutex.Lock();
    const int seen = count;
    mutex.Unlock();
    const absl::MutexLock lock(&mutex);
    count = seen + 1;
  };
  in_parallel(add, add);
  assert(count == 2);
}

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {SCENARIO(mutexes), SCENARIO(conditions), SCENARIO(events),
                       SCENARIO(write_under_read_lock), SCENARIO(lost_update)});
}

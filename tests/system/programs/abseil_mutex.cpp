// Abseil's mutex, which has futexes of its own and reads the cycle counter. With an argument, an update is
// lost.
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <absl/time/clock.h>

#include <cassert>
#include <thread>
#include <vector>

int main(int count, char** /*arguments*/) {
  constexpr int kThreads = 3;
  absl::Mutex mutex;
  absl::Notification go;
  int total = 0;
  int finished = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      go.WaitForNotification();
      mutex.Lock();
      const int before = total;
      if (count > 1) mutex.Unlock();
      absl::SleepFor(absl::Milliseconds(1));
      if (count > 1) mutex.Lock();
      total = before + 1;
      ++finished;
      mutex.Unlock();
    });
  }
  const absl::Time start = absl::Now();
  const bool came = go.WaitForNotificationWithTimeout(absl::Minutes(1));
  assert(!came && absl::Now() - start >= absl::Minutes(1));
  go.Notify();
  const absl::ReaderMutexLock lock(&mutex,
                                   absl::Condition(+[](int* done) { return *done == kThreads; }, &finished));
  assert(total == kThreads);
}

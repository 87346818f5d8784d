// One small bug for each kind of report. The argument picks it. Tests find lines by the names in brackets.
#include <unistd.h>

#include <array>
#include <atomic>
#include <cassert>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string_view>
#include <thread>

namespace {

std::mutex mutex;
std::condition_variable changed;
std::atomic<bool> done = false;
bool finished = false;

void miss_a_wakeup() {
  std::thread waiter([] {
    std::unique_lock lock(mutex);
    changed.wait(lock, [] { return done.load(); });  // [wait]
  });
  done = true;           // [set]
  changed.notify_one();  // [notify]
  waiter.join();
}

void announce_too_soon() {
  bool is_ready = false;
  std::thread loader([&] {
    std::unique_lock lock(mutex);
    is_ready = true;
    lock.unlock();    // [announce]
    finished = true;  // [finish]
  });
  std::unique_lock lock(mutex);
  assert(!is_ready || finished);  // [check]
  lock.unlock();
  loader.join();
}

void trust_a_sleep() {
  std::thread worker([] {
    const std::lock_guard lock(mutex);  // [work]
    done = true;
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // [sleep]
  std::unique_lock lock(mutex);                                // [look]
  assert(done);
  lock.unlock();
  worker.join();
}

void trust_a_sleep_for_two() {
  int arrived = 0;
  const auto arrive = [&] {
    const std::lock_guard lock(mutex);
    ++arrived;
  };
  const std::jthread first(arrive), second(arrive);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::lock_guard lock(mutex);
  assert(arrived == 2);
}

void wait_without_a_loop() {
  std::unique_lock lock(mutex);
  std::thread worker([] {
    const std::lock_guard own(mutex);
    done = true;
    changed.notify_one();
  });
  changed.wait(lock);  // [bare wait]
  assert(done);
  lock.unlock();
  worker.join();
}

void forget_to_stop() {
  bool has_job = true;
  std::thread worker([&] {
    std::unique_lock lock(mutex);
    for (;; has_job = false) changed.wait(lock, [&] { return has_job; });
  });
  changed.notify_one();
  worker.join();
}

void notify_before_a_bare_wait() {
  std::thread worker([] {
    std::unique_lock lock(mutex);
    changed.wait(lock);
  });
  {
    const std::lock_guard lock(mutex);
    changed.notify_one();
  }
  worker.join();
}

void share_one_condition() {
  int items = 0;
  const auto consume = [&] {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return items == 1; });
    items = 0;
    changed.notify_one();  // [stolen]
  };
  const std::jthread left(consume), right(consume);
  for (int item = 0; item < 2; ++item) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return items == 0; });  // [room]
    items = 1;
    changed.notify_one();
  }
}

void break_a_promise() {
  std::promise<void> promise;
  const std::jthread keeper([&] {
    const std::lock_guard lock(mutex);  // [keep]
    if (!done) promise.set_value();
  });
  {
    const std::lock_guard lock(mutex);  // [cancel]
    done = true;
  }
  promise.get_future().get();
}

void relock_after_a_long_run() {
  for (int round = 0; round < 60'000; ++round) {
    const std::lock_guard lock(mutex);
  }
  mutex.lock();  // [kept]
  mutex.lock();
}

void spin_in_vain() {
  std::thread idler([] {});  // [idler]
  while (!done) {            // [condition]
    std::this_thread::yield();
  }
  idler.join();
}

void follow_a_null_pointer() {
  static int* volatile result = nullptr;
  std::thread([] {
    *result = static_cast<int>(__builtin_ia32_rdtsc());  // [fault]
  }).join();
}

void read_in_vain() {
  std::array<char, 8> bytes{};
  while (read(STDIN_FILENO, bytes.data(), bytes.size()) > 0) {  // [read]
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string_view name = arguments[1];
  if (name == "wakeup") miss_a_wakeup();
  if (name == "window") announce_too_soon();
  if (name == "sleep") trust_a_sleep();
  if (name == "spurious") wait_without_a_loop();
  if (name == "stolen") share_one_condition();
  if (name == "promise") break_a_promise();
  if (name == "long") relock_after_a_long_run();
  if (name == "sleep2") trust_a_sleep_for_two();
  if (name == "spin") spin_in_vain();
  if (name == "fault") follow_a_null_pointer();
  if (name == "idle") forget_to_stop();
  if (name == "early") notify_before_a_bare_wait();
  if (name == "read") read_in_vain();
}

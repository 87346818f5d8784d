// Four threads that do little but use atomics. The argument names the workload.
#if __has_include(<concurrentqueue/moodycamel/concurrentqueue.h>)
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif

#include <array>
#include <atomic>
#include <functional>
#include <string_view>
#include <thread>

namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 2000;

std::atomic<int> total = 0;
std::atomic<bool> is_locked = false;
std::array<std::atomic<int>, kThreads> progress{};

void count(int /*own*/) {
  for (int round = 0; round < kRounds; ++round) total.fetch_add(1, std::memory_order_relaxed);
}

void lock(int /*own*/) {
  for (int round = 0; round < kRounds; ++round) {
    while (is_locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    total.store(total.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    is_locked.store(false, std::memory_order_release);
  }
}

void publish(int own) {
  for (int round = 0; round < kRounds; ++round) {
    progress[own].store(round, std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (const std::atomic<int>& other : progress) (void)other.load(std::memory_order_acquire);
  }
}

void exchange(moodycamel::ConcurrentQueue<int>& queue, int own) {
  for (int round = 0, item = 0; round < kRounds; ++round) {
    while (!(own % 2 == 0 ? queue.enqueue(round) : queue.try_dequeue(item))) std::this_thread::yield();
  }
}

}  // namespace

int main(int argument_count, char** arguments) {
  const std::string_view name = arguments[argument_count - 1];
  moodycamel::ConcurrentQueue<int> queue;
  std::function<void(int)> work = [&queue](int own) { exchange(queue, own); };
  if (name == "counter") work = count;
  if (name == "lock") work = lock;
  if (name == "fences") work = publish;
  std::array<std::thread, kThreads> threads;
  for (int own = 0; own < kThreads; ++own) threads[own] = std::thread(work, own);
  for (std::thread& thread : threads) thread.join();
}

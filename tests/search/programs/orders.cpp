// Bugs whose smallest schedule is known. The first argument names one, and the second is a size.
#include <semaphore.h>

#include <array>
#include <cassert>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

std::mutex mutex;
std::string order;

void write(char letter) {
  const std::lock_guard lock(mutex);
  order += letter;
}

/// Tasks that only make the schedule longer.
std::vector<std::jthread> start_noise() {
  static std::mutex other;
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int round = 0; round < 5; ++round) const std::lock_guard lock(other);
    });
  }
  return threads;
}

void write_in_two_threads(int first_count, int second_count) {
  const auto repeat = [](char letter, int count) {
    for (; count > 0; --count) write(letter);
  };
  const std::vector<std::jthread> noise = start_noise();
  const std::jthread first(repeat, 'a', first_count);
  const std::jthread second(repeat, 'b', second_count);
}

/// Fails only for "abab...", which takes exactly `preemptions`.
void alternate(int preemptions) {
  write_in_two_threads((preemptions + 3) / 2, (preemptions + 2) / 2);
  assert(order[0] == 'b' || order.find("aa") != std::string::npos || order.find("bb") != std::string::npos);
}

void two_bugs() {
  write_in_two_threads(2, 2);
  assert(order != "bbaa");
  assert(order != "abba");
}

/// Fails only after a spurious wakeup.
void wait_without_loop() {
  std::condition_variable changed;
  bool ready = false;
  const std::vector<std::jthread> noise = start_noise();
  const std::jthread setter([&] {
    const std::lock_guard lock(mutex);
    ready = true;
    changed.notify_one();
  });
  std::unique_lock lock(mutex);
  if (!ready) changed.wait(lock);
  assert(ready);
}

/// Fails at the end of a thread that nobody waits for.
void leave_early() {
  std::thread([] {
    for (int round = 0; round < 200; ++round) const std::lock_guard lock(mutex);
    std::abort();
  }).detach();
}

/// A cycle that closes only if every task holds its first lock at once.
void ring(int size) {
  std::vector<std::mutex> locks(size);
  std::vector<std::jthread> threads(size);
  for (int index = 0; index < size; ++index) {
    threads[index] = std::jthread([&, index] {
      const std::lock_guard outer(locks[index]);
      const std::lock_guard inner(locks[(index + 1) % size]);
    });
  }
}

/// A lock whose release counts as progress, so that retrying it does not look like a spin.
class Token {
 public:
  Token() { sem_init(&free_, 0, 1); }
  void lock() { sem_wait(&free_); }
  bool try_lock() { return sem_trywait(&free_) == 0; }
  void unlock() { sem_post(&free_); }

 private:
  sem_t free_{};
};

/// Correct, but the two tasks back off from each other for as long as they are kept in step.
template <class Lock>
void back_off() {
  std::array<Lock, 2> locks;
  const auto take_both = [&](int first) { const std::scoped_lock both(locks[first], locks[1 - first]); };
  const std::jthread one(take_both, 0);
  const std::jthread other(take_both, 1);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string name = arguments[1];
  const int size = count > 2 ? std::atoi(arguments[2]) : 0;
  if (name == "alternate") alternate(size);
  if (name == "two_bugs") two_bugs();
  if (name == "wait_without_loop") wait_without_loop();
  if (name == "leave_early") leave_early();
  if (name == "ring") ring(size);
  if (name == "back_off_mutexes") back_off<std::mutex>();
  if (name == "back_off_semaphores") back_off<Token>();
  if (name == "correct") write_in_two_threads(2, 2);
}

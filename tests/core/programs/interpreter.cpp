// Runs each argument as a thread, a letter for each operation, and prints all that the threads saw, in order.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::timed_mutex left;
std::timed_mutex right;
std::shared_mutex table;
std::mutex mutex;
std::condition_variable changed;
std::counting_semaphore<> tokens(0);
std::once_flag once;
std::array<int, 2> pipe_ends;
int counter = 0;
thread_local int own = 0;

long nested(std::timed_mutex& outer, std::timed_mutex& inner) {
  const std::lock_guard outer_lock(outer);
  const std::lock_guard inner_lock(inner);
  return ++counter;
}

long wait_for_change() {
  std::unique_lock lock(mutex);
  return static_cast<long>(changed.wait_for(lock, 2ms));
}

long read_pipe() {
  pollfd request{pipe_ends[0], POLLIN, 0};
  char byte = 0;
  return poll(&request, 1, 1) == 1 && read(pipe_ends[0], &byte, 1) == 1 ? byte : -1;
}

long perform(char operation, char name) {
  switch (operation) {
    case 'a':
      return nested(left, right);
    case 'b':
      return nested(right, left);
    case 'c':
      return std::unique_lock(left, 1ms).owns_lock() ? 1 : 0;
    case 'd':
      return std::shared_lock(table), counter;
    case 'e':
      return void(std::unique_lock(table)), ++counter;
    case 'f':
      return wait_for_change();
    case 'g':
      return changed.notify_one(), 0;
    case 'h':
      return changed.notify_all(), 0;
    case 'i':
      return tokens.release(), 0;
    case 'j':
      return tokens.try_acquire_for(3ms) ? 1 : 0;
    case 'k':
      return std::this_thread::sleep_for(1ms), Clock::now().time_since_epoch().count();
    case 'l':
      return std::this_thread::yield(), ++own;
    case 'm':
      return std::call_once(once, [] { counter += 100; }), counter;
    case 'n':
      return write(pipe_ends[1], &name, 1);
    case 'o':
      return read_pipe();
    case 'p':
      return std::thread(nested, std::ref(left), std::ref(right)).join(), counter;
    default:
      if (counter == 2) std::abort();
      return counter;
  }
}

void act(const std::string& script, char name) {
  for (const char operation : script) std::printf("%c%c%ld ", name, operation, perform(operation, name));
}

}  // namespace

int main(int count, char** arguments) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  if (pipe(pipe_ends.data()) != 0) return 2;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 1; index < count; ++index) threads.emplace_back(act, arguments[index], '@' + index);
}

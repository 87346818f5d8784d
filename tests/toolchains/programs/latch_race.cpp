// The answer is written after the count goes down, so the wait does not order it.
#include <latch>
#include <thread>

int answer = 0;

int main() {
  std::latch ready(1);
  std::thread worker([&] {
    ready.count_down();
    answer = 42;
  });
  ready.wait();
  const volatile int seen = answer;
  worker.join();
  return seen < 0 ? 1 : 0;
}

// A lost update to go backwards through. With an argument, the program also writes that file.
#include <cassert>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <thread>

namespace {

std::mutex mutex;
const int kGreeted = std::fputs("before main\n", stderr);

int doubled(int number) {
  const int result = 2 * number;
  return result;  // [doubled]
}

int halved(int number) {
  return number / 2;  // [halved]
}

void add(int* total) {
  mutex.lock();
  const int seen = *total;  // [read]
  mutex.unlock();
  mutex.lock();       // [relock]
  *total = seen + 1;  // [write]
  mutex.unlock();
}

int sum_below(int limit) {
  int sum = 0;
  for (int term = 0; term < limit; ++term) {
    sum += term;  // [sum]
  }
  return sum;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) std::ofstream(argv[1], std::ios::app) << "ran\n";
  std::fputs("in main\n", stderr);
  int total = 10;  // [start]
  std::thread first(add, &total);
  std::thread second(add, &total);
  first.join();
  second.join();
  int (*const indirect)(int) = halved;
  int value = sum_below(10) + sum_below(50'000);
  value = doubled(total);   // [direct]
  value = indirect(value);  // [indirect]
  assert(value == 12);      // [check]
}

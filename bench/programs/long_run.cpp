// Four threads take locks from a pool, in an order that does not repeat, so the trace is hard to compress.
// The argument is the number of times that each does so.
#include <array>
#include <cstdlib>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const long rounds = argc > 1 ? std::atol(argv[1]) : 1;
  std::array<std::mutex, 256> locks;
  std::vector<std::jthread> threads;
  for (unsigned seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&locks, rounds, seed] {
      std::minstd_rand random(seed);
      for (long round = 0; round < rounds; ++round) {
        const std::lock_guard lock(locks[random() % locks.size()]);
      }
    });
  }
}

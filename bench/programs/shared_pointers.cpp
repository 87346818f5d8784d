// Three threads pass a shared_ptr by value, as often as the first argument says. Each has an object of its
// own, unless the second argument is "shared".
#include <cassert>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 3;

// NOLINTNEXTLINE(performance-unnecessary-value-param): the copy is what is measured.
[[gnu::noinline]] long read_through(std::shared_ptr<long> pointer) { return *pointer; }

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const long copies = std::stol(arguments[1]);
  const auto common = std::string(arguments[2]) == "shared" ? std::make_shared<long>(1) : nullptr;
  std::mutex mutex;
  long total = 0;
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([&] {
      const auto pointer = common ? common : std::make_shared<long>(1);
      long sum = 0;
      for (long copy = 0; copy < copies; ++copy) sum += read_through(pointer);
      const std::lock_guard lock(mutex);
      total += sum;
    });
  }
  for (std::thread& thread : threads) thread.join();
  assert(total == kThreads * copies);
}

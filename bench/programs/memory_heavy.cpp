// Threaded workloads that spend their time on memory, one for each way of using it. `memory_heavy NAME` runs
// one and prints a checksum.
#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t kThreads = 4;

std::uint64_t mix(std::uint64_t number) {
  number = (number + 1) * 0x9e3779b97f4a7c15ULL;
  return number ^ (number >> 32);
}

/// Returns the sum of what `work(thread)` returns on each thread.
template <class Work>
std::uint64_t on_threads(Work work) {
  std::array<std::uint64_t, kThreads> results{};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (std::size_t index = 0; index < kThreads; ++index) {
    threads.emplace_back([&, index] { results[index] = work(index); });
  }
  for (std::thread& thread : threads) thread.join();
  return std::accumulate(results.begin(), results.end(), std::uint64_t{0});
}

/// Each thread sorts a quarter of an array, and the main thread merges them.
std::uint64_t sort() {
  constexpr std::size_t kShare = 1 << 19;
  std::vector<std::uint32_t> numbers(kThreads * kShare);
  for (std::size_t at = 0; at < numbers.size(); ++at) numbers[at] = static_cast<std::uint32_t>(mix(at));
  const auto share = [&](std::size_t index) { return numbers.begin() + static_cast<long>(index * kShare); };
  on_threads([&](std::size_t index) {
    std::sort(share(index), share(index + 1));
    return 0;
  });
  for (std::size_t index = 1; index < kThreads; ++index)
    std::inplace_merge(share(0), share(index), share(index + 1));
  return numbers[numbers.size() / 2];
}

/// Sweeps over a grid, with new threads for each sweep, so that every access is the first of its epoch.
std::uint64_t stencil() {
  constexpr std::size_t kSide = 1026;
  constexpr std::size_t kRows = (kSide - 2) / kThreads;
  std::vector<double> from(kSide * kSide);
  std::vector<double> to(from.size());
  for (std::size_t at = 0; at < from.size(); ++at) from[at] = static_cast<double>(mix(at) % 1000);
  for (int sweep = 0; sweep < 20; ++sweep) {
    on_threads([in = from.data(), out = to.data()](std::size_t index) {
      for (std::size_t at = (1 + index * kRows) * kSide; at < (1 + (index + 1) * kRows) * kSide; ++at) {
        out[at] = (in[at - kSide] + in[at - 1] + in[at + 1] + in[at + kSide]) / 4;
      }
      return 0;
    });
    from.swap(to);
  }
  return static_cast<std::uint64_t>(std::accumulate(from.begin(), from.end(), 0.0));
}

/// Every thread reads the same table at random.
std::uint64_t lookup() {
  std::vector<std::uint64_t> table(1 << 21);
  for (std::size_t at = 0; at < table.size(); ++at) table[at] = mix(at);
  return on_threads([&](std::size_t index) {
    std::uint64_t sum = 0;
    for (std::uint64_t turn = 0; turn < 3'000'000; ++turn)
      sum += table[mix(turn * kThreads + index) % table.size()];
    return sum;
  });
}

/// Small allocations and strings, in a map of each thread's own and in shared ones behind mutexes.
std::uint64_t maps() {
  struct Shard {
    std::mutex mutex;
    std::unordered_map<std::uint64_t, std::uint64_t> counts;
  };
  std::array<Shard, 16> shards;
  return on_threads([&](std::size_t index) {
    std::map<std::string, std::uint64_t> own;
    for (std::uint64_t turn = 0; turn < 100'000; ++turn) {
      const std::uint64_t key = mix(turn * kThreads + index) % 200'000;
      own["a key that is too long to be inline: " + std::to_string(key)] += turn;
      if (turn % 3 == 0) own.erase(own.begin());
      Shard& shard = shards[key % shards.size()];
      const std::lock_guard lock(shard.mutex);
      ++shard.counts[key];
    }
    return own.size();
  });
}

/// Two threads fill buffers, which two others take from a queue, copy and free.
std::uint64_t buffers() {
  constexpr int kBuffers = 1500;
  constexpr std::size_t kQueued = 64;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::vector<char>> queue;
  return on_threads([&](std::size_t index) {
    std::uint64_t sum = 0;
    std::vector<char> copy(256 << 10);
    for (int count = 0; count < kBuffers; ++count) {
      std::vector<char> buffer;
      if (index < 2) buffer.assign(copy.size(), static_cast<char>(count % 100));
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return index < 2 ? queue.size() < kQueued : !queue.empty(); });
      if (index < 2) {
        queue.push_back(std::exchange(buffer, {}));
      } else {
        buffer = std::move(queue.front());
        queue.pop_front();
      }
      changed.notify_all();
      lock.unlock();
      if (buffer.empty()) continue;
      std::memcpy(copy.data(), buffer.data(), buffer.size());
      sum += static_cast<std::uint64_t>(copy[mix(count) % copy.size()]);
    }
    return sum;
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string_view, std::uint64_t (*)()> workloads{
      {"sort", sort}, {"stencil", stencil}, {"lookup", lookup}, {"maps", maps}, {"buffers", buffers}};
  if (count < 2 || !workloads.contains(arguments[1])) return 2;
  std::printf("%lu\n", workloads.at(arguments[1])());
}

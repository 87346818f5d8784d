// The workloads of bench/peers under reweave::explore: bubbles WORKLOAD RUNS [SIZE].
// Prints "reweave WORKLOAD RUNS steps=N". bench/library.py times it from outside, supervisor and all.
#include <reweave/reweave.h>

#include <array>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

void counter(int rounds) {
  std::mutex mutex;
  int count = 0;
  const auto add = [&] {
    for (int round = 0; round < rounds; ++round) {
      const std::lock_guard lock(mutex);
      ++count;
    }
  };
  std::array threads{std::thread(add), std::thread(add), std::thread(add)};
  for (std::thread& thread : threads) thread.join();
  reweave::check(count == 3 * rounds);
}

void pingpong(int rounds) {
  const reweave::Chan<int> ping;
  const reweave::Chan<int> pong;
  reweave::WaitGroup group;
  int ball = 0;
  group.spawn([&] {
    for (int round = 0; round < rounds; ++round) {
      ping.send(ball);
      ball = pong.recv().value_or(0);
    }
  });
  group.spawn([&] {
    for (int round = 0; round < rounds; ++round) pong.send(ping.recv().value_or(0) + 1);
  });
  group.wait();
  reweave::check(ball == rounds);
}

void sweeper(int tasks) {
  const reweave::Chan<> stop;
  reweave::WaitGroup group;
  int fires = 0;
  for (int task = 0; task < tasks; ++task) {
    group.spawn([&] {
      const reweave::Ticker ticker(30s);
      while (reweave::select(reweave::on_recv(ticker.chan()), reweave::on_recv(stop)) == 0) ++fires;
    });
  }
  reweave::advance(1h);
  stop.close();
  group.wait();
  reweave::check(fires == 120 * tasks);
}

void crowd(int tasks) {
  const auto start = std::chrono::steady_clock::now();
  reweave::WaitGroup group;
  for (int task = 0; task < tasks; ++task) {
    const std::chrono::milliseconds length(task * 7919 % tasks + 1);  // Each length once, out of order.
    group.spawn([length] { std::this_thread::sleep_for(length); });
  }
  group.wait();
  reweave::check(std::chrono::steady_clock::now() - start == std::chrono::milliseconds(tasks));
}

struct Workload {
  void (*body)(int);
  int size;
};

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, Workload> workloads{{"counter", {counter, 10}},
                                                  {"pingpong", {pingpong, 1000}},
                                                  {"sweeper", {sweeper, 10}},
                                                  {"crowd", {crowd, 10'000}}};
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() < 2 || !workloads.contains(words[0])) {
    std::cerr << "usage: bubbles counter|pingpong|sweeper|crowd RUNS [SIZE]\n";
    return 2;
  }
  const Workload workload = workloads.at(words[0]);
  const int size = words.size() > 2 ? std::stoi(words[2]) : workload.size;
  const reweave::Result result = reweave::explore(
      [&] { workload.body(size); },
      {.runs = std::stoull(words[1]), .seed = 1, .jobs = 1, .strategy = reweave::Strategy::random});
  if (!result.passed()) {
    std::cerr << result;
    return 1;
  }
  std::cout << "reweave " << words[0] << ' ' << result.runs << " steps=" << result.steps << '\n';
}

// The library in an instrumented build, where one worker makes run after run. Prints each test's verdict.
#include <reweave/reweave.h>

#include <atomic>
#include <iostream>
#include <memory>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

int global = 0;

template <class Body>
void test(const char* name, Body body) {
  const reweave::Result result = reweave::explore(body, {.runs = 300, .seed = 1, .name = name});
  std::cout << name << ": " << result.verdict << '\n';
  std::cerr << result.report;
}

void ordered_by_primitives() {
  int data = 0;
  reweave::Chan<std::unique_ptr<int>> buffered(1);
  reweave::spawn([&data, buffered] { buffered.send(std::make_unique<int>(++data)); });
  data += **buffered.recv();

  // The receive of an unbuffered channel comes before the end of the send, too.
  reweave::Chan<int> unbuffered;
  reweave::spawn([&data, unbuffered] {
    ++data;
    (void)unbuffered.recv();
  });
  unbuffered.send(0);
  reweave::spawn([&data, unbuffered] {
    ++data;
    unbuffered.close();
  });
  (void)unbuffered.recv();

  reweave::WaitGroup group;
  group.add(1);
  reweave::spawn([&] {
    ++data;
    group.done();
  });
  group.wait();
  reweave::check(data == 5, "every task has added one");
  reweave::wait();
}

}  // namespace

int main() {
  test("primitives", ordered_by_primitives);
  test("wait", [] {
    int data = 0;
    reweave::spawn([&] { data = 1; });
    reweave::spawn([&] {
      std::this_thread::sleep_for(1s);
      global = 1;
    });
    reweave::advance(1s);
    reweave::check(data == 1 && global == 1, "both have run");
    global = 0;
  });
  test("statics", [] {
    const auto use = [] {
      static const std::vector<int> kTable(20, 3);
      std::vector<char> scratch(20'000, static_cast<char>(kTable[19]));
      reweave::check(scratch.back() == 3, "the table is filled");
    };
    const std::jthread first(use);
    const std::jthread second(use);
  });
  test("sleep", [] {
    reweave::spawn([] { global = 1; });
    std::this_thread::sleep_for(1s);
    reweave::check(global == 1, "the task has run");
  });
  test("lost update", [] {
    std::atomic<int> count = 0;
    for (int task = 0; task < 2; ++task) reweave::spawn([&] { count = count + 1; });
    reweave::wait();
    reweave::check(count == 2, "both updates count");
  });
  test("freed", [] {
    auto owner = std::make_unique<int>(1);
    reweave::spawn([value = owner.get()] {
      std::this_thread::sleep_for(1s);
      global = *value;
    });
    owner.reset();
    reweave::advance(1s);
  });
}

// Scenarios for an instrumented build.
#include <atomic>
#include <cassert>
#include <chrono>
#include <future>
#include <latch>

#include "scenarios.h"

namespace {

using namespace std::chrono_literals;

std::atomic<int> value{0};
std::atomic<bool> flag{false};
int plain = 0;

void raise_flag() { flag = true; }

void await_flag() {
  while (!flag) {
  }
}

void spin_lock() {
  const auto add = [] {
    while (flag.exchange(true)) std::this_thread::yield();
    ++plain;
    flag = false;
  };
  together(add, add, add);
  assert(plain == 3);
}

void test_then_set() {
  const auto add = [] {
    while (fixed ? flag.exchange(true) : flag.load()) {
    }
    flag = true;
    value = value + 1;
    flag = false;
  };
  together(add, add);
  assert(value == 2);
}

void retried_swap() {
  const auto add = [] {
    for (int seen = value; !value.compare_exchange_weak(seen, seen + 1) && fixed;) {
    }
  };
  together(add, add, add);
  assert(value == 3);
}

/// The clock has to pass the spinning task.
void spin_for_sleeper() {
  together(
      [] {
        await_flag();
        assert(value == 1);
      },
      [] {
        std::this_thread::sleep_for(1s);
        if (fixed) value = 1;
        raise_flag();
        value = 1;
      });
}

void spin_for_ever() {
  together(
      await_flag,
      [] {
        if (value == 0 || fixed) raise_flag();
      },
      [] { value = 1; });
}

/// Its turns look alike, but it counts them.
void fortieth_try() {
  together(
      [] {
        int tries = 1;
        while (tries < 50 && !flag) ++tries;
        assert(fixed || tries != 40);
      },
      raise_flag);
}

/// The same with the count far from the stack.
void fortieth_try_in_memory() {
  static volatile int tries = 1;
  together(
      [] {
        while (tries < 50 && !flag) tries = tries + 1;
        assert(fixed || tries != 40);
      },
      raise_flag);
}

void counting_spin() {
  together(
      [] {
        while (!flag) ++plain;
      },
      raise_flag);
}

void spin_until_deadline() {
  const auto deadline = std::chrono::steady_clock::now() + 1ms;
  together([&] {
    while (!flag && std::chrono::steady_clock::now() < deadline) {
    }
  });
}

void latch() {
  std::latch done(1);
  together(
      [&] {
        if (fixed) value = 1;
        done.count_down();
        value = 1;
      },
      [&] {
        done.wait();
        assert(value == 1);
      });
}

/// The store that makes it ready is in libstdc++.so.
void ready_at_exit() {
  std::promise<void> promise;
  const std::future<void> future = promise.get_future();
  together([&] { assert(future.wait_for(0s) == std::future_status::timeout); },
           [&] { promise.set_value_at_thread_exit(); });
}

[[gnu::no_sanitize_thread, gnu::noinline]] void add_unseen() { asm("incl %0" : "+m"(value)); }

void unseen_write() {
  value = 1;
  together([] { add_unseen(); }, [] { assert(value != 0); });
}

void data_race() {
  const auto add = [] { ++plain; };
  together(add, add);
  assert(plain == 2);
}

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {{"spin_lock", spin_lock},
                       {"test_then_set", test_then_set},
                       {"retried_swap", retried_swap},
                       {"spin_for_sleeper", spin_for_sleeper},
                       {"spin_for_ever", spin_for_ever},
                       {"fortieth_try", fortieth_try},
                       {"fortieth_try_in_memory", fortieth_try_in_memory},
                       {"counting_spin", counting_spin},
                       {"spin_until_deadline", spin_until_deadline},
                       {"latch", latch},
                       {"ready_at_exit", ready_at_exit},
                       {"unseen_write", unseen_write},
                       {"data_race", data_race}});
}

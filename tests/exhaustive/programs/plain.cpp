// Scenarios for a build without instrumentation.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <csignal>
#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "scenarios.h"

namespace {

using namespace std::chrono_literals;
using std::this_thread::sleep_for;

std::mutex mutex;
std::condition_variable changed;
int shared = 0;

int get() {
  const std::lock_guard lock(mutex);
  return shared;
}

void set(int value) {
  const std::lock_guard lock(mutex);
  shared = value;
}

void philosophers() {
  std::array<std::mutex, 5> forks;
  const auto seat = [&](std::size_t left) {
    return [&forks, left] {
      const std::size_t right = (left + 1) % forks.size();
      const bool swaps = fixed && right < left;
      const std::lock_guard first(forks.at(swaps ? right : left));
      const std::lock_guard second(forks.at(swaps ? left : right));
    };
  };
  together(seat(0), seat(1), seat(2), seat(3), seat(4));
}

/// The two calls of std::lock can back off from each other for ever.
void opposite_transfers() {
  std::array<std::mutex, 2> accounts;
  int last = 0;
  const auto transfer = [&](int from) {
    return [&, from] {
      const std::scoped_lock both(accounts.at(from), accounts.at(1 - from));
      last = from;
    };
  };
  together(transfer(0), transfer(1));
  assert(fixed || last == 1);
}

/// The same laps, but they are counted.
void ninth_refusal() {
  std::array<std::mutex, 2> accounts;
  std::array<int, 2> refusals{};
  const auto transfer = [&](int from) {
    return [&, from] {
      for (; refusals.at(from) < 10; ++refusals.at(from)) {
        const std::lock_guard first(accounts.at(from));
        if (const std::unique_lock second(accounts.at(1 - from), std::try_to_lock); second) return;
      }
    };
  };
  together(transfer(0), transfer(1));
  assert(fixed || refusals[0] != 9 || refusals[1] != 9);
}

void lost_update() {
  const auto add = [] { set(get() + 1); };
  together(add, add);
  assert(shared == 2);
}

/// The reader has to be stopped after its first look, and the writer between its two stores.
void two_preemptions() {
  together(
      [] {
        set(1);
        set(2);
      },
      [] {
        const int first = get();
        const int second = get();
        const int third = get();
        assert(first != 0 || second != 1 || third != 1);
      });
}

/// 34,650 orders.
void big() {
  const auto work = [] {
    for (int round = 0; round < 4; ++round) set(round);
  };
  together(work, work, work);
}

/// Nothing else can run at the moment when the wait has to end.
void no_predicate() {
  std::unique_lock lock(mutex);
  const std::jthread worker([] {
    sleep_for(1s);
    set(1);
    changed.notify_one();
  });
  sleep_for(1ms);
  changed.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
  while (fixed && shared == 0) changed.wait(lock);
  assert(shared == 1);
}

/// It deadlocks only if notify_one takes the waiter that came last.
void wrong_waiter() {
  const auto await = [](int turn) {
    sleep_for(turn * 1ms);
    std::unique_lock lock(mutex);
    changed.wait(lock, [turn] { return shared == turn; });
    ++shared;
    changed.notify_all();
  };
  together([&] { await(1); }, [&] { await(2); },
           [] {
             sleep_for(1s);
             set(1);
             fixed ? changed.notify_all() : changed.notify_one();
           });
}

void timer_tie() {
  together(
      [] {
        sleep_for(1s);
        set(1);
      },
      [] {
        sleep_for(fixed ? 2s : 1s);
        assert(get() == 1);
      });
}

void timeout_tie() {
  together(
      [] {
        sleep_for(1s);
        changed.notify_one();
      },
      [] {
        std::unique_lock lock(mutex);
        const auto deadline = std::chrono::steady_clock::now() + 1s;
        const timespec time{std::chrono::floor<std::chrono::seconds>(deadline).time_since_epoch().count(), 0};
        const int result = pthread_cond_timedwait(changed.native_handle(), mutex.native_handle(), &time);
        assert(fixed || result == 0);
      });
}

void oversleeping() {
  const auto start = std::chrono::steady_clock::now();
  together([] { sleep_for(1s); }, [] { set(1); });
  assert(std::chrono::steady_clock::now() - start < 10s);
}

void throwing() {
  const auto work = [] {
    try {
      throw std::exception();
    } catch (const std::exception&) {
      set(1);
    }
  };
  together(work, work);
}

int first_comer(int candidate) {
  static const int first = candidate;
  return first;
}

void static_variable() {
  together([] { first_comer(1); }, [] { first_comer(2); }, [] { first_comer(3); });
  assert(fixed || first_comer(0) != 3);
}

void try_join() {
  pthread_t thread{};
  pthread_create(&thread, nullptr, [](void*) -> void* { return set(1), nullptr; }, nullptr);
  const bool was_set = get() == 1;
  if (pthread_tryjoin_np(thread, nullptr) == 0) return;
  assert(fixed || !was_set);
  pthread_join(thread, nullptr);
}

/// The program may end before the task has done anything.
void detached() {
  std::thread([] { assert(fixed || get() != 1); }).detach();
  set(1);
}

void pipe_order() {
  std::array<int, 2> ends{};
  std::string text = "??";
  assert(pipe(ends.data()) == 0);
  together([&] { assert(write(ends[1], "a", 1) == 1); }, [&] { assert(write(ends[1], "b", 1) == 1); },
           [&] {
             for (char& letter : text) assert(read(ends[0], &letter, 1) == 1);
           });
  assert(text == "ab" || (fixed && text == "ba"));
}

void locked_polling() {
  const auto poll = [] {
    while (get() == 0) std::this_thread::yield();
  };
  together(poll, poll, [] { set(1); });
}

/// No step conflicts with another, so the search makes one run.
void hidden_atomic() {
  std::atomic<bool> ready{false};
  together([&] { ready = true; }, [&] { assert(ready); });
}

void hidden_loop() {
  std::atomic<bool> ready{false};
  together(
      [&] {
        while (!ready) std::this_thread::yield();
      },
      [&] { ready = true; });
}

void future() {
  std::promise<void> promise;
  together([&] { promise.get_future().wait(); }, [&] { promise.set_value(); });
}

/// Each run leaves a byte behind.
void nondeterministic() {
  const int file = open("runs", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  assert(write(file, "x", 1) == 1);
  for (off_t turns = lseek(file, 0, SEEK_END); turns > 0; --turns) get();
  together([] { set(1); }, [] { set(2); });
}

void reads_input() {
  std::thread([] {
    char letter = 0;
    assert(read(STDIN_FILENO, &letter, 1) >= 0);
  }).detach();
  together([] { set(1); }, [] { set(2); });
}

void signals() {
  assert(std::signal(SIGUSR1, [](int) {}) != SIG_ERR);
  const pthread_t main_thread = pthread_self();
  together([&] { pthread_kill(main_thread, SIGUSR1); });
}

void many_tasks() {
  for (int count = 0; count < 300; ++count) together([] {});
}

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {{"philosophers", philosophers},
                       {"opposite_transfers", opposite_transfers},
                       {"ninth_refusal", ninth_refusal},
                       {"lost_update", lost_update},
                       {"two_preemptions", two_preemptions},
                       {"big", big},
                       {"no_predicate", no_predicate},
                       {"wrong_waiter", wrong_waiter},
                       {"timer_tie", timer_tie},
                       {"timeout_tie", timeout_tie},
                       {"oversleeping", oversleeping},
                       {"throwing", throwing},
                       {"static_variable", static_variable},
                       {"try_join", try_join},
                       {"detached", detached},
                       {"pipe_order", pipe_order},
                       {"locked_polling", locked_polling},
                       {"hidden_atomic", hidden_atomic},
                       {"hidden_loop", hidden_loop},
                       {"future", future},
                       {"nondeterministic", nondeterministic},
                       {"reads_input", reads_input},
                       {"signals", signals},
                       {"many_tasks", many_tasks}});
}

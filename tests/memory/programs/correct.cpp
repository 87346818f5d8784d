// Correct uses of every kind of synchronisation. None may be reported.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cassert>
#include <condition_variable>
#include <cstring>
#include <future>
#include <iostream>
#include <latch>
#include <locale>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/memory/programs/correct_libraries.h"
#include "tests/memory/programs/sharing.h"

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

void shared_pointers() {
  auto text = std::make_shared<std::string>(100, 'x');
  const auto read = [text]() mutable {
    assert(text->back() == 'x');
    text.reset();
  };
  std::array threads{std::thread(read), std::thread(read), std::thread([weak = std::weak_ptr(text)] {
                       if (const auto alive = weak.lock()) assert(alive->front() == 'x');
                     })};
  text.reset();
  for (std::thread& thread : threads) thread.detach();
  std::this_thread::sleep_for(1s);
}

void atomic_shared_pointers() {
  std::atomic<std::shared_ptr<int>> current = std::make_shared<int>(1);
  in_parallel([&] { assert(*current.load() > 0); }, [&] { current = std::make_shared<int>(2); },
              [&] {
                std::shared_ptr<int> none;
                assert(!current.compare_exchange_strong(none, nullptr));
              });
}

/// libstdc++.so counts the references to a facet, and `narrow` fills a cache as it does for a std::regex.
void locales() {
  struct Facet : std::numpunct<char> {
    ~Facet() override { *opaque(&separator) = 0; }
    [[nodiscard]] char do_thousands_sep() const override { return separator; }
    char separator = '_';
  };
  const auto use = [](const std::locale& locale) {
    assert(std::use_facet<std::numpunct<char>>(locale).thousands_sep() == '_');
    assert(std::use_facet<std::ctype<char>>(locale).narrow('a', 0) == 'a');
  };
  std::optional<std::locale> locale(std::in_place, std::locale::classic(), new Facet);
  std::array threads{std::thread(use, *locale), std::thread(use, *locale)};
  locale.reset();
  for (std::thread& thread : threads) thread.join();
}

/// The standard streams may be shared, and a call touches only the bytes that it needs.
void streams() {
  std::array<char, 16> text{'a', 'b', 'c'};
  const auto print = [&] {
    std::cout << "line" << std::endl;  // NOLINT(performance-avoid-endl)
    std::printf("%.2s\n", text.data());
  };
  in_parallel(
      print, print, [&] { text[2] = 'd'; },
      [&] { assert(std::snprintf(&text[4], opaque(4), "%Lf %g %d %s", 1.0L, 2.0, 3, "four") == 17); },
      [&] { text[8] = 'e'; });
  assert(std::string(&text[4]) == "1.0");
}

/// The main thread runs the destructor.
void static_of_a_detached_task() {
  std::thread([] {
    static std::vector<int> table(10);
    opaque(&table);
  }).detach();
  std::this_thread::sleep_for(1s);
}

void futures() {
  auto made = std::async(std::launch::async, [] { return std::vector<int>(10, 7); }).share();
  in_parallel([made] { assert(made.get()[9] == 7); }, [made] { assert(made.get()[0] == 7); });
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  hand_over([&] { promise.set_value(); }, [&] { future.wait_for(1h); });

  std::promise<std::string> late;
  std::future<std::string> text = late.get_future();
  std::thread([late = std::move(late)]() mutable {
    late.set_value_at_thread_exit(std::string(50, 'y'));
  }).detach();
  assert(text.get().back() == 'y');
}

/// libstdc++.so counts the references to an exception.
void exceptions() {
  struct Error {
    std::string text = std::string(50, 'e');
  };
  std::promise<int> promise;
  std::shared_future<int> future = promise.get_future().share();
  const auto catcher = [](std::shared_future<int> own) {
    try {
      std::shared_future<int>(std::move(own)).get();
    } catch (const Error& error) {
      assert(error.text.back() == 'e');
    }
  };
  std::thread first(catcher, future);
  std::thread second(catcher, std::move(future));
  std::promise<int>(std::move(promise)).set_exception(std::make_exception_ptr(Error{}));
  first.join();
  second.join();
}

void initialisation() {
  std::once_flag flag;
  int first = 0;
  const auto use = [&] {
    std::call_once(flag, [&] { first = 1; });
    assert(first == 1);
    static const std::vector<int> kTable(20, opaque(3));
    assert(kTable[19] == 3);
  };
  in_parallel(use, use, use);
}

void release_and_acquire() {
  std::atomic<int> flag = 0;
  const auto await = [&](int value, std::memory_order order) {
    while (flag.load(order) != value) {
    }
  };
  hand_over([&] { flag.store(1, kRelease); }, [&] { await(1, kAcquire); });
  hand_over(
      [&] {
        std::atomic_thread_fence(kRelease);
        flag.store(2, kRelaxed);
      },
      [&] {
        await(2, kRelaxed);
        std::atomic_thread_fence(kAcquire);
      });
  std::thread relay([&] {
    await(3, kRelaxed);
    flag.fetch_add(1, kRelaxed);
  });
  hand_over([&] { flag.store(3, kRelease); }, [&] { await(4, kAcquire); });
  relay.join();
  hand_over(
      [&] {
        flag = 5;
        flag.notify_one();
      },
      [&] { flag.wait(4); });
}

template <class T>
void check_values() {
  T word = 6;
  const T high = T{1} << (sizeof(T) * 8 - 1);
  assert(__atomic_fetch_add(&word, high, __ATOMIC_RELAXED) == 6);
  assert(__atomic_fetch_sub(&word, 1, __ATOMIC_ACQUIRE) == high + 6);
  assert(__atomic_fetch_and(&word, 12, __ATOMIC_RELEASE) == high + 5);
  assert(__atomic_fetch_or(&word, 5, __ATOMIC_ACQ_REL) == 4);
  assert(__atomic_fetch_xor(&word, 3, __ATOMIC_SEQ_CST) == 5);
  assert(__atomic_fetch_nand(&word, 3, __ATOMIC_SEQ_CST) == 6);
  assert(__atomic_exchange_n(&word, high, __ATOMIC_SEQ_CST) == static_cast<T>(~T{2}));
  T expected = 0;
  assert(!__atomic_compare_exchange_n(&word, &expected, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  assert(expected == high);
  assert(__atomic_compare_exchange_n(&word, &expected, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  assert(__atomic_load_n(&word, __ATOMIC_ACQUIRE) == 1);
  __atomic_store_n(&word, high + 1, __ATOMIC_RELEASE);
  assert(word == high + 1);
}

void atomics_of_every_size() {
  check_values<std::uint8_t>();
  check_values<std::uint16_t>();
  check_values<std::uint32_t>();
  check_values<std::uint64_t>();
  check_values<__uint128_t>();
  std::atomic<std::array<long, 2>> pair{};
  hand_over([&] { pair = {1, 2}; },
            [&] {
              while (pair.load()[1] != 2) continue;
            });
  std::atomic<std::array<long, 3>> triple{};  // libatomic takes a lock for it.
  hand_over([&] { triple = {1, 2, 3}; },
            [&] {
              while (triple.load()[2] != 3) std::this_thread::yield();
            });
}

void locks() {
  std::recursive_timed_mutex recursive;
  exclude(recursive);
  std::shared_mutex shared;
  int value = 0;
  const auto read = [&] {
    const std::shared_lock guard(shared);
    opaque(value);
  };
  in_parallel(read, read, [&] {
    const std::lock_guard guard(shared);
    value = 1;
  });
  std::mutex mutex;
  std::condition_variable changed;
  bool ready = false;
  hand_over(
      [&] {
        const std::lock_guard guard(mutex);
        ready = true;
        changed.notify_one();
      },
      [&] {
        std::unique_lock guard(mutex);
        changed.wait(guard, [&] { return ready; });
      });
}

void counting_primitives() {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  hand_over([&] { sem_post(&semaphore); }, [&] { sem_wait(&semaphore); });
  std::latch latch(1);
  hand_over([&] { latch.count_down(); }, [&] { latch.wait(); });
  std::barrier barrier(2);
  hand_over([&] { barrier.arrive_and_wait(); }, [&] { barrier.arrive_and_wait(); });
}

void system_primitives() {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  hand_over([&] { pthread_barrier_wait(&barrier); }, [&] { pthread_barrier_wait(&barrier); });
  struct PosixSpinLock {
    pthread_spinlock_t native;
    void lock() { pthread_spin_lock(&native); }
    void unlock() { pthread_spin_unlock(&native); }
  } spin_lock{};
  pthread_spin_init(&spin_lock.native, PTHREAD_PROCESS_PRIVATE);
  exclude(spin_lock);
  struct StreamLock {
    void lock() { flockfile(stdout); }
    void unlock() { funlockfile(stdout); }
  } stream_lock;
  exclude(stream_lock);

  const auto through = [](int to, int from) {
    hand_over([=] { assert(eventfd_write(to, 1) == 0); },
              [=] {
                eventfd_t count = 0;
                assert(read(from, &count, sizeof count) == sizeof count);
              });
  };
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0);
  through(ends[1], ends[0]);
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  through(ends[1], ends[0]);
  const int event = eventfd(0, 0);
  through(event, event);
}

void busy_loops() {
  struct TestAndSet {
    std::atomic_flag taken;
    void lock() {
      while (taken.test_and_set(kAcquire)) continue;
    }
    void unlock() { taken.clear(kRelease); }
  } test_and_set;
  exclude(test_and_set);
  struct Ticket {
    std::atomic<int> next = 0;
    std::atomic<int> serving = 0;
    void lock() {
      for (const int own = next.fetch_add(1, kRelaxed); serving.load(kAcquire) != own;) continue;
    }
    void unlock() { serving.fetch_add(1, kRelease); }
  } ticket;
  exclude(ticket);
  std::atomic<bool> done = false;
  std::atomic<long> turns = 0;
  hand_over([&] { done = true; },
            [&] {
              while (!done) ++turns;
            });
}

void long_loop_alone() {
  std::atomic<int> count = 0;
  while (++count < 200'000) {
  }
}

void spin_on_a_sleeper() {
  std::atomic<bool> done = false;
  hand_over(
      [&] {
        std::this_thread::sleep_for(10s);
        done = true;
      },
      [&] {
        while (!done) continue;
      });
}

/// Nothing orders these tasks, and each gets memory that the one before it had.
void reused_memory() {
  static thread_local int own = 0;
  const auto work = [] {
    std::array<int, 8> local{};
    *opaque(local.data()) = ++own;
    // More than the quarantine holds.
    for (int round = 0; round < 24; ++round) {
      auto* block = static_cast<char*>(std::malloc(100));
      block = static_cast<char*>(std::realloc(std::memset(opaque(block), 1, 100), 200'000));
      assert(block[99] == 1);
      std::free(opaque(block));
    }
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *opaque(static_cast<int*>(page)) = 1;
    munmap(page, 4096);
  };
  for (int round = 0; round < 3; ++round) {
    std::thread(work).detach();
    std::this_thread::sleep_for(1s);
  }
}

/// The loader frees and resizes its message in the middle of these calls.
void failed_lookups() {
  assert(dlsym(RTLD_DEFAULT, "missing") == nullptr);
  assert(dlsym(RTLD_DEFAULT, "absent") == nullptr);
  assert(std::string_view(dlerror()).ends_with("absent"));
}

void neighbouring_bytes() {
  alignas(8) std::array<char, 24> bytes{};
  in_parallel([&] { bytes[0] = bytes[2] = 1; }, [&] { bytes[1] = 1; },
              [&] { std::memset(&bytes[3], 1, opaque(10)); },
              [&] { std::memcpy(&bytes[13], "abcdefghi", opaque(10)); });
}

/// The destructor's first store, of the same virtual table, is no race with the worker's call.
void joining_destructor() {
  struct Worker {
    Worker() = default;
    virtual ~Worker() { thread.join(); }
    virtual void work() {}
    std::thread thread;
  };
  Worker* worker = opaque(new Worker);
  worker->thread = std::thread([worker] { worker->work(); });
  delete worker;
}

void atomic_behind_failed_exchange() { follow_failed_exchange(kRelease, load_atomic_of); }

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {SCENARIO(shared_pointers),
                       SCENARIO(futures),
                       SCENARIO(exceptions),
                       SCENARIO(initialisation),
                       SCENARIO(release_and_acquire),
                       SCENARIO(atomics_of_every_size),
                       SCENARIO(atomic_behind_failed_exchange),
                       SCENARIO(locks),
                       SCENARIO(counting_primitives),
                       SCENARIO(system_primitives),
                       SCENARIO(busy_loops),
                       SCENARIO(spin_on_a_sleeper),
                       SCENARIO(concurrent_queue),
                       SCENARIO(annotations),
                       SCENARIO(reused_memory),
                       SCENARIO(failed_lookups),
                       SCENARIO(neighbouring_bytes),
                       SCENARIO(joining_destructor),
                       SCENARIO(atomic_shared_pointers),
                       SCENARIO(locales),
                       SCENARIO(streams),
                       SCENARIO(static_of_a_detached_task),
                       SCENARIO(long_loop_alone)});
}

// Bugs that only an instrumented build shows. Tests look for the lines that end in a comment.
#include <fcntl.h>
#include <sanitizer/tsan_interface.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <shared_mutex>
#include <sstream>

#include "tests/memory/programs/sharing.h"

int counter = 0;
std::array<int, 50> table{};

[[gnu::noinline]] void bump(int& value) { ++value; }  // bump

[[gnu::noinline]] void bump_through_library(int& value) { bump(*opaque(&value)); }

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

/// Time passes between the two, which orders nothing.
template <class First, class Second>
void one_after_the_other(First first, Second second) {
  in_parallel(first, [second] {
    std::this_thread::sleep_for(1s);
    second();
  });
}

void wrong_lock() {
  std::mutex first;
  std::mutex second;
  one_after_the_other(
      [&] {
        const std::lock_guard guard(first);  // first lock
        bump(counter);                       // first caller
      },
      [&] {
        const std::lock_guard guard(second);  // second lock
        bump(counter);                        // second caller
      });
}

void write_under_read_lock() {
  std::shared_mutex mutex;
  int* value = opaque(new int(0));  // allocation
  const auto add = [&] {
    const std::shared_lock guard(mutex);
    bump(*value);
  };
  in_parallel(add, add);
}

/// The first run has no race, since nobody finds the lock taken.
void race_under_contention() {
  std::mutex mutex;
  const auto enter = [&] {
    if (!mutex.try_lock()) {
      bump(counter);
      mutex.lock();
    }
    mutex.unlock();
  };
  in_parallel(enter, enter, enter);
}

void relaxed_flag() {
  std::atomic<bool> ready = false;
  in_parallel(
      [&] {
        counter = 1;
        ready.store(true, kRelaxed);
      },
      [&] {
        while (!ready.load(std::memory_order_acquire));
        opaque(counter);
      });
}

void plain_write_of_an_atomic() {
  one_after_the_other([] { opaque(__atomic_load_n(&counter, __ATOMIC_ACQUIRE)); }, [] { counter = 1; });
}

void copy_against_fill() {
  std::array<int, 10> copy{};
  one_after_the_other([] { std::memset(&table[9], 1, 40); },
                      [&] { std::memcpy(opaque(copy.data()), table.data(), sizeof copy); });
}

void system_call_against_read() {
  const int zeros = open("/dev/zero", O_RDONLY);
  one_after_the_other([zeros] { assert(read(zeros, table.data(), 8) == 8); }, [] { opaque(table[1]); });
}

void shared_text_buffer() {
  std::array<char, 16> text{};
  const auto format = [&] { std::snprintf(text.data(), text.size(), "%d", opaque(1)); };
  in_parallel(format, format);
}

void shared_string_stream() {
  std::ostringstream log;
  const auto add = [&] { log << "line"; };
  in_parallel(add, add);
}

/// Whoever counts down to zero needs acquire order too.
void count_without_acquire() {
  std::atomic<int> holders = 2;
  const auto leave = [&] {
    opaque(counter);
    if (holders.fetch_sub(1, std::memory_order_release) == 1) counter = 1;
  };
  in_parallel(leave, leave);
}

/// Only a task that runs between the store and its annotation misses the order.
void annotation_too_late() {
  std::atomic<bool> published = false;
  in_parallel(
      [&] {
        counter = 1;
        published.store(true, kRelaxed);
        __tsan_release(&published);
      },
      [&] {
        if (!published.load(kRelaxed)) return;
        __tsan_acquire(&published);
        opaque(counter);
      });
}

void plain_behind_failed_exchange() {
  follow_failed_exchange(kRelease, [](PublishedNode& node) { opaque(node.plain); });
}

void unreleased_behind_failed_exchange() { follow_failed_exchange(kRelaxed, load_atomic_of); }

/// The exchange gives back a number, so the atomic's address does not depend on it.
void atomic_beside_failed_exchange() {
  std::atomic<long> stage = 0;
  in_parallel(
      [&] {
        counter = 1;
        stage.store(1, kRelease);
      },
      [&] {
        for (long seen = 0; stage.compare_exchange_strong(seen, 0, kAcquire, kRelaxed);)
          std::this_thread::yield();
        opaque(__atomic_load_n(&counter, __ATOMIC_RELAXED));
      });
}

char* freed_text() {
  char* text = strdup("text");
  std::free(opaque(text));
  return text;
}

void print_after_free() { std::printf("%g %Lg %d %s.\n", 1.0, 2.0L, 3, freed_text()); }

void send_after_free() { assert(write(STDOUT_FILENO, freed_text(), 4) == 4); }

void free_against_read() {
  int* value = opaque(new int(0));
  one_after_the_other([value] { opaque(*value); }, [value] { delete value; });
}

void polled_flag() {
  static volatile bool ready = false;
  std::thread setter([] {
    std::this_thread::sleep_for(2ms);
    ready = true;
  });
  while (!ready);
  setter.join();
}

void read_after_free() {
  auto* block = opaque(new std::array<long, 4>{});  // new block
  std::thread([block] { delete block; }).join();    // delete block
  std::free(opaque(std::malloc(sizeof *block)));
  opaque((*block)[2]);  // read block
}

void large_block_after_free() {
  char* block = opaque(static_cast<char*>(std::malloc(8 << 20)));
  std::free(opaque(block));
  block[5 << 20] = 1;
}

void old_block_after_realloc() {
  char* block = opaque(static_cast<char*>(std::malloc(10)));
  opaque(std::realloc(opaque(block), 1000));  // NOLINT(bugprone-suspicious-realloc-usage)
  block[0] = 1;
}

void lock_after_free() {
  auto* mutex = opaque(new std::mutex);
  delete opaque(mutex);
  mutex->lock();
}

void atomic_after_free() {
  std::atomic<std::atomic<int>*> slot = new std::atomic<int>(0);
  in_parallel([&] { delete slot.exchange(nullptr); },
              [&] {
                if (std::atomic<int>* count = slot) ++*count;
              });
}

void double_free() {
  void* block = opaque(std::malloc(10));
  std::free(opaque(block));  // first free
  std::free(opaque(block));  // second free
}

template <class T>
void lost_update() {
  T word = 0;
  const auto add = [&] {
    __atomic_store_n(&word, __atomic_load_n(&word, __ATOMIC_SEQ_CST) + 1, __ATOMIC_SEQ_CST);
  };
  in_parallel(add, add);
  assert(word == 2);
}

void lost_update_8() { lost_update<std::uint8_t>(); }
void lost_update_16() { lost_update<std::uint16_t>(); }
void lost_update_32() { lost_update<std::uint32_t>(); }
void lost_update_64() { lost_update<std::uint64_t>(); }
void lost_update_128() { lost_update<__uint128_t>(); }

void plain_lost_update() {
  in_parallel([] { bump_through_library(counter); }, [] { bump_through_library(counter); });
  assert(counter == 2);
}

/// A stack of three slots, whose head is taken and put back while another task is about to swap it.
void aba() {
  std::atomic<int> head = 0;
  std::array<std::atomic<int>, 3> next{1, 2, -1};
  std::array<std::atomic<bool>, 3> taken{};
  const auto pop = [&] {
    int slot = head;
    while (!head.compare_exchange_weak(slot, next[slot]));
    assert(!taken[slot].exchange(true));
    return slot;
  };
  in_parallel(pop, [&] {
    const int slot = pop();
    pop();
    taken[slot] = false;
    for (int old = head; next[slot] = old, !head.compare_exchange_weak(old, slot););
  });
  pop();
}

void two_races() {
  in_parallel([] { bump_through_library(counter); }, [] { bump_through_library(counter); });
  const auto fill = [] {
    for (int& entry : table) entry = opaque(1);  // fill table
  };
  in_parallel(fill, fill);
}

void endless_spin() {
  static std::atomic<bool> done = false;
  std::thread([] { opaque(&done); }).join();
  while (!done);  // endless spin
}

void endless_count() {
  std::atomic<long> turns = 0;
  for (;;) ++turns;  // endless count
}

void crossed_spin_locks() {
  std::atomic_flag first;
  std::atomic_flag second;
  const auto take = [](std::atomic_flag& outer, std::atomic_flag& inner) {
    outer.test_and_set();
    std::this_thread::sleep_for(1s);
    while (inner.test_and_set());  // inner lock
  };
  in_parallel([&] { take(first, second); }, [&] { take(second, first); });
}

void endless_poll() {
  static volatile bool done = false;
  while (!done);  // endless poll
}

}  // namespace

int main(int count, char** arguments) {
  return run_scenario(count, arguments,
                      {SCENARIO(wrong_lock),
                       SCENARIO(write_under_read_lock),
                       SCENARIO(race_under_contention),
                       SCENARIO(relaxed_flag),
                       SCENARIO(plain_write_of_an_atomic),
                       SCENARIO(copy_against_fill),
                       SCENARIO(free_against_read),
                       SCENARIO(polled_flag),
                       SCENARIO(read_after_free),
                       SCENARIO(large_block_after_free),
                       SCENARIO(old_block_after_realloc),
                       SCENARIO(lock_after_free),
                       SCENARIO(atomic_after_free),
                       SCENARIO(double_free),
                       SCENARIO(lost_update_8),
                       SCENARIO(lost_update_16),
                       SCENARIO(lost_update_32),
                       SCENARIO(lost_update_64),
                       SCENARIO(lost_update_128),
                       SCENARIO(plain_lost_update),
                       SCENARIO(aba),
                       SCENARIO(two_races),
                       SCENARIO(endless_spin),
                       SCENARIO(endless_poll),
                       SCENARIO(system_call_against_read),
                       SCENARIO(shared_text_buffer),
                       SCENARIO(shared_string_stream),
                       SCENARIO(count_without_acquire),
                       SCENARIO(annotation_too_late),
                       SCENARIO(plain_behind_failed_exchange),
                       SCENARIO(unreleased_behind_failed_exchange),
                       SCENARIO(atomic_beside_failed_exchange),
                       SCENARIO(print_after_free),
                       SCENARIO(send_after_free),
                       SCENARIO(endless_count),
                       SCENARIO(crossed_spin_locks)});
}

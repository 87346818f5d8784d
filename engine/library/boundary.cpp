#include "engine/library/boundary.h"

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>
#include <climits>

#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

// The lock is the three-state futex mutex of Drepper's "Futexes Are Tricky". A std::mutex would be
// interposed, and so be a switch point.
enum LockState : std::uint32_t { unlocked, locked, contended };
constinit std::atomic<std::uint32_t> lock_state = unlocked;

constinit std::uint32_t generation = 0;
constinit std::uint64_t pick_state = 0;

void take_lock() {
  std::uint32_t expected = unlocked;
  if (lock_state.compare_exchange_strong(expected, locked)) return;
  while (lock_state.exchange(contended) != unlocked) {
    raw_syscall(SYS_futex, &lock_state, FUTEX_WAIT_PRIVATE, contended, nullptr);
  }
}

void drop_lock() {
  if (lock_state.exchange(unlocked) == contended) raw_syscall(SYS_futex, &lock_state, FUTEX_WAKE_PRIVATE, 1);
}

[[gnu::constructor]] void guard_against_fork() {
  pthread_atfork(take_lock, drop_lock, [] {
    ++generation;
    drop_lock();
  });
}

}  // namespace

void misuse_from_outside(std::string_view action, std::string_view thing) {
  misuse(Text(action, " ", thing,
              " from outside its bubble. What is made in a bubble belongs to that one run; ",
              "to share it with other threads or runs, make it outside"));
}

std::string_view file_name(const reweave_location& location) {
  const std::string_view path = location.file;
  return path.substr(path.rfind('/') + 1);
}

Text describe(std::string_view kind, std::string_view name, const reweave_location& made) {
  return Text(kind, name.empty() ? "" : " ", name, " (made at ", file_name(made), ":", made.line, ")");
}

Message name_of_made(std::string_view kind, const reweave_location& made) {
  return {Topic::made_object, kind, file_name(made), made.line};
}

void BoundaryLock::lock() {
  take_lock();
  held_ = true;
}

void BoundaryLock::release() {
  held_ = false;
  drop_lock();
}

void BoundaryLock::sleep(std::uint32_t& word, Time deadline) {
  const std::uint32_t seen = word;
  const timespec until = to_timespec(deadline.time_since_epoch());
  unlock();
  raw_syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == Time::max() ? nullptr : &until,
              nullptr, FUTEX_BITSET_MATCH_ANY);
  lock();
}

void wake_threads(std::uint32_t& word) {
  __atomic_add_fetch(&word, 1, __ATOMIC_RELAXED);
  raw_syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

std::uint32_t pick_at_random(std::uint32_t count) {
  pick_state = fold(pick_state, static_cast<std::uint64_t>(real_time().count()));
  return static_cast<std::uint32_t>(((pick_state >> 32) * count) >> 32);
}

std::uint32_t fork_generation() { return generation; }

Time real_now() { return Time(real_time()); }

}  // namespace reweave::engine

#include <gnu/libc-version.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "engine/platform/glibc_checks.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/stream_locks.h"

namespace reweave::engine {
namespace {

pthread_mutex_t mutex_with(int (*set)(pthread_mutexattr_t*, int), int value) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  set(&attributes, value);
  pthread_mutex_t mutex;
  pthread_mutex_init(&mutex, &attributes);
  return mutex;
}

bool has_known_mutex_kinds() {
  for (const int type : {PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ADAPTIVE_NP}) {
    const pthread_mutex_t mutex = mutex_with(pthread_mutexattr_settype, type);
    if (type_of(&mutex) != type || is_default_kind(&mutex) || !has_spare_words(&mutex)) return false;
  }
  const pthread_mutex_t shared = mutex_with(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
  return !has_spare_words(&shared) && !is_robust(&shared);
}

/// glibc and the engine must each be able to unlock what the other has locked.
bool has_known_default_mutex() {
  pthread_mutex_t mutex;
  pthread_mutex_init(&mutex, nullptr);
  if (!is_default_kind(&mutex) || spare_words(&mutex).object != nullptr || spare_words(&mutex).stamp != 0)
    return false;
  spare_words(&mutex) = {&mutex, 1};
  if (is_locked(&mutex) || pthread_mutex_trylock(&mutex) != 0 || !is_locked(&mutex) || !has_owner(&mutex))
    return false;
  mark_unlocked(&mutex);
  mark_locked(&mutex);
  return pthread_mutex_trylock(&mutex) == EBUSY && pthread_mutex_unlock(&mutex) == 0 && !is_locked(&mutex) &&
         spare_words(&mutex).object == &mutex && spare_words(&mutex).stamp == 1 && !is_destroyed(&mutex) &&
         pthread_mutex_destroy(&mutex) == 0 && is_destroyed(&mutex);
}

bool has_known_robust_mutex() {
  pthread_mutex_t mutex = mutex_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  if (!is_robust(&mutex)) return false;
  mark_owner_dead(&mutex);
  const bool is_inherited = pthread_mutex_trylock(&mutex) == EOWNERDEAD && !is_unrecoverable(&mutex);
  return pthread_mutex_unlock(&mutex) == 0 && is_inherited && is_unrecoverable(&mutex);
}

bool has_known_mutexes() {
  return has_known_mutex_kinds() && has_known_default_mutex() && has_known_robust_mutex();
}

bool has_known_rwlocks() {
  pthread_rwlock_t lock;
  pthread_rwlock_init(&lock, nullptr);
  if (is_shared_between_processes(&lock) || prefers_writers(&lock) ||
      std::exchange(spare_word(&lock), 1) != 0)
    return false;
  for (const auto take : {pthread_rwlock_tryrdlock, pthread_rwlock_trywrlock}) {
    if (take(&lock) != 0 || pthread_rwlock_unlock(&lock) != 0 || spare_word(&lock) != 1) return false;
  }
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
  pthread_rwlock_init(&lock, &attributes);
  return is_shared_between_processes(&lock) && prefers_writers(&lock);
}

/// The flags moved in 2.41. They are the only word that is set in a new condition variable.
bool find_condition_flags(GlibcTraits& glibc) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_cond_t condition;
  pthread_cond_init(&condition, &attributes);
  const auto words = std::bit_cast<ConditionWords>(condition);
  const auto is_set = [](std::uint32_t word) { return word != 0; };
  if (std::ranges::count_if(words, is_set) != 1) return false;
  glibc.condition_flags = std::ranges::find_if(words, is_set) - words.begin();
  if (!is_shared_between_processes(glibc, &condition)) return false;
  pthread_cond_init(&condition, nullptr);
  return flags_of(glibc, &condition) == 0 && pthread_cond_destroy(&condition) == 0 &&
         is_destroyed(glibc, &condition);
}

bool has_known_barriers() {
  constexpr unsigned kThreads = 7;
  pthread_barrier_t barrier;
  return pthread_barrier_init(&barrier, nullptr, kThreads) == 0 && threads_needed(&barrier) == kThreads;
}

bool has_known_once_flags() {
  pthread_once_t flag = PTHREAD_ONCE_INIT;
  return !has_run(&flag) && pthread_once(&flag, [] {}) == 0 && has_run(&flag);
}

bool has_known_signal_sets() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  return kernel_form(signals) == std::uint64_t{1} << (SIGUSR1 - 1);
}

/// The list of arguments ends with a null pointer.
bool has_known_first_stack() {
  const auto* const words = reinterpret_cast<const std::uintptr_t*>(first_stack_top());
  constexpr std::uintptr_t kMostArguments = 1 << 24;
  return words[0] < kMostArguments && words[words[0] + 1] == 0;
}

}  // namespace

Text unsupported_glibc(std::string_view subject) {
  return Text("glibc ", gnu_get_libc_version(), " is not supported: its ", subject,
              " do not work as reweave expects");
}

std::optional<Text> check_glibc_layouts(GlibcTraits& glibc) {
  if (!has_known_mutexes()) return unsupported_glibc("mutexes");
  if (!has_known_rwlocks()) return unsupported_glibc("read-write locks");
  if (!find_condition_flags(glibc)) return unsupported_glibc("condition variables");
  if (!has_known_barriers()) return unsupported_glibc("barriers");
  if (!has_known_once_flags()) return unsupported_glibc("once flags");
  if (!has_known_stream_locks()) return unsupported_glibc("locks of streams");
  if (!has_known_signal_sets()) return unsupported_glibc("signal sets");
  if (!has_known_first_stack()) return unsupported_glibc("first stack frames");
  return std::nullopt;
}

}  // namespace reweave::engine

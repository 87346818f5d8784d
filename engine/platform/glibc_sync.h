// The private fields of glibc's mutexes, read-write locks, condition variables, barriers and once flags.
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <threads.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstring>

#include "engine/platform/glibc.h"

namespace reweave::engine {

/// The parts of a mutex's `__kind`.
namespace mutex_kind {
inline constexpr int kType = 3;
inline constexpr int kRobust = 16;
inline constexpr int kShared = 128;
inline constexpr int kAttributes = 0xff;
inline constexpr int kDestroyed = -1;
}  // namespace mutex_kind

/// PTHREAD_MUTEX_RECURSIVE or the like.
inline int type_of(const pthread_mutex_t* mutex) { return mutex->__data.__kind & mutex_kind::kType; }
inline bool is_robust(const pthread_mutex_t* mutex) {
  return (mutex->__data.__kind & mutex_kind::kRobust) != 0;
}
inline bool is_destroyed(const pthread_mutex_t* mutex) {
  return mutex->__data.__kind == mutex_kind::kDestroyed;
}
inline bool is_default_kind(const pthread_mutex_t* mutex) {
  return (mutex->__data.__kind & mutex_kind::kAttributes) == 0;
}

/// Also true if its owner has died.
inline bool is_locked(const pthread_mutex_t* mutex) { return mutex->__data.__lock != 0; }

/// May be asked while another thread or process uses the mutex.
inline bool has_owner(const pthread_mutex_t* mutex) {
  return (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK) != 0;
}

/// These do with plain stores what glibc does to a mutex of the default kind that no other thread uses.
inline void mark_locked(pthread_mutex_t* mutex) {
  mutex->__data.__lock = 1;
  ++mutex->__data.__nusers;
}
inline void mark_unlocked(pthread_mutex_t* mutex) {
  mutex->__data.__lock = 0;
  --mutex->__data.__nusers;
}

/// Whether a robust mutex was unlocked without being made consistent.
inline bool is_unrecoverable(const pthread_mutex_t* mutex) { return mutex->__data.__owner == INT_MAX - 1; }

/// Does what the kernel does to a robust mutex whose owner ends.
inline void mark_owner_dead(pthread_mutex_t* mutex) { mutex->__data.__lock = FUTEX_OWNER_DIED; }

/// Room for the engine in a mutex: the links that glibc uses only for robust ones. A new mutex has zeros
/// there.
struct [[gnu::may_alias]] SpareWords {
  void* object;
  std::uintptr_t stamp;
};
static_assert(sizeof(SpareWords) == sizeof(__pthread_list_t));

/// False if the mutex is robust or destroyed, or if another process might use the words too.
inline bool has_spare_words(const pthread_mutex_t* mutex) {
  return (mutex->__data.__kind & (mutex_kind::kRobust | mutex_kind::kShared)) == 0;
}
inline SpareWords& spare_words(pthread_mutex_t* mutex) {
  return reinterpret_cast<SpareWords&>(mutex->__data.__list);
}

inline bool is_shared_between_processes(const pthread_rwlock_t* lock) { return lock->__data.__shared != 0; }
inline bool prefers_writers(const pthread_rwlock_t* lock) {
  return lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

/// Padding, which is zero in a new lock.
inline auto& spare_word(pthread_rwlock_t* lock) { return lock->__data.__pad2; }

using ConditionWords = std::array<std::uint32_t, sizeof(pthread_cond_t) / sizeof(std::uint32_t)>;

inline std::uint32_t flags_of(const GlibcTraits& glibc, const pthread_cond_t* condition) {
  return __atomic_load_n(reinterpret_cast<const std::uint32_t*>(condition) + glibc.condition_flags,
                         __ATOMIC_RELAXED);
}

inline bool is_shared_between_processes(const GlibcTraits& glibc, const pthread_cond_t* condition) {
  return (flags_of(glibc, condition) & 1) != 0;
}

/// Building a new condition variable in the same place makes it false again.
inline bool is_destroyed(const GlibcTraits& glibc, const pthread_cond_t* condition) {
  return (flags_of(glibc, condition) & 4) != 0;
}

/// glibc's barrier begins with three words: arrivals, the round, and this.
inline std::uint32_t threads_needed(const pthread_barrier_t* barrier) {
  std::array<std::uint32_t, 3> words{};
  std::memcpy(words.data(), barrier, sizeof words);
  return words[2];
}

/// Whether the flag's routine has returned.
inline bool has_run(const pthread_once_t* flag) { return *flag == 2; }

inline pthread_once_t* as_pthread_once(::once_flag* flag) { return &flag->__data; }

}  // namespace reweave::engine

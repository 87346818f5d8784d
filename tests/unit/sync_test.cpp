// The state machines of the primitives, with tasks on a fixed schedule: see EngineTest::run.
#include <gmock/gmock.h>

#include <cerrno>
#include <string>

#include "engine/core/state.h"
#include "engine/sync/barrier.h"
#include "engine/sync/mutex.h"
#include "engine/sync/once.h"
#include "engine/sync/plain_lock.h"
#include "engine/sync/rwlock.h"
#include "engine/sync/semaphore.h"
#include "tests/unit/engine_fixture.h"

namespace reweave::engine {
namespace {

using Primitives = EngineTest;

constexpr Code kHere = nullptr;
constexpr VirtualTime kDeadline{std::chrono::seconds(3)};

TEST_F(Primitives, MutexBlocksOthersUntilItIsUnlocked) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  std::string order;
  run([&](Task& root) {
    lock_mutex(root, &mutex, kHere);
    spawn(root, [&](Task& child) {
      EXPECT_EQ(try_lock_mutex(child, &mutex, kHere), EBUSY);
      order += "tried ";
      lock_mutex(child, &mutex, kHere);
      order += "locked";
    });
    let_others_run(root);
    order += "unlocking ";
    unlock_mutex(root, &mutex, kHere);
  });
  EXPECT_EQ(order, "tried unlocking locked");
  EXPECT_EQ(pthread_mutex_trylock(&mutex), EBUSY);  // glibc sees the child's lock too.
}

TEST_F(Primitives, MutexTimesOutAtItsDeadline) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  run([&](Task& root) {
    spawn(root, [&](Task& child) { lock_mutex(child, &mutex, kHere); });
    EXPECT_EQ(lock_mutex(root, &mutex, kHere, kDeadline), ETIMEDOUT);
  });
  EXPECT_EQ(now(), kDeadline);
}

TEST_F(Primitives, MutexBuiltOverALockedOneIsFree) {
  run([&](Task& root) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    lock_mutex(root, &mutex, kHere);
    mutex = PTHREAD_MUTEX_INITIALIZER;
    EXPECT_EQ(try_lock_mutex(root, &mutex, kHere), 0);
  });
}

TEST_F(Primitives, RecursiveMutexNeedsAnUnlockForEachLock) {
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  bool is_taken = false;
  run([&](Task& root) {
    lock_mutex(root, &mutex, kHere);
    lock_mutex(root, &mutex, kHere);
    spawn(root, [&](Task& child) { is_taken = lock_mutex(child, &mutex, kHere) == 0; });
    unlock_mutex(root, &mutex, kHere);
    let_others_run(root);
    EXPECT_FALSE(is_taken);
    unlock_mutex(root, &mutex, kHere);
  });
  EXPECT_TRUE(is_taken);
}

TEST_F(Primitives, CheckingMutexRefusesMisuse) {
  pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  run([&](Task& root) {
    EXPECT_EQ(unlock_mutex(root, &mutex, kHere), EPERM);
    EXPECT_EQ(lock_mutex(root, &mutex, kHere), 0);
    EXPECT_EQ(lock_mutex(root, &mutex, kHere), EDEADLK);
    spawn(root, [&](Task& child) { EXPECT_EQ(unlock_mutex(child, &mutex, kHere), EPERM); });
  });
}

TEST_F(Primitives, RobustMutexReportsADeadOwner) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t mutex;
  pthread_mutex_init(&mutex, &attributes);
  run([&](Task& root) {
    spawn(root, [&](Task& child) { lock_mutex(child, &mutex, kHere); });
    EXPECT_EQ(lock_mutex(root, &mutex, kHere), EOWNERDEAD);
  });
}

class ReadWriteLocks : public EngineTest {
 protected:
  /// The root reads while a writer waits. Returns what another reader's attempt then gives.
  static int read_past_a_writer(pthread_rwlock_t lock) {
    int result = -1;
    bool has_written = false;
    run([&](Task& root) {
      lock_rwlock(root, &lock, Access::read, kHere);
      spawn(root, [&](Task& writer) { has_written = lock_rwlock(writer, &lock, Access::write, kHere) == 0; });
      spawn(root, [&](Task& reader) {
        result = try_lock_rwlock(reader, &lock, Access::read, kHere);
        if (result == 0) unlock_rwlock(reader, &lock, kHere);
      });
      let_others_run(root);
      EXPECT_FALSE(has_written);
      unlock_rwlock(root, &lock, kHere);
    });
    EXPECT_TRUE(has_written);
    return result;
  }
};

TEST_F(ReadWriteLocks, PreferReadersByDefault) {
  EXPECT_EQ(read_past_a_writer(PTHREAD_RWLOCK_INITIALIZER), 0);
}

TEST_F(ReadWriteLocks, PreferWritersIfAsked) {
  EXPECT_EQ(read_past_a_writer(PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP), EBUSY);
}

TEST_F(ReadWriteLocks, AdmitReadersAgainWhenAWriterTimesOut) {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  run([&](Task& root) {
    spawn(root, [&](Task& reader) { lock_rwlock(reader, &lock, Access::read, kHere); });
    EXPECT_EQ(lock_rwlock(root, &lock, Access::write, kHere, kDeadline), ETIMEDOUT);
    EXPECT_EQ(try_lock_rwlock(root, &lock, Access::read, kHere), 0);
  });
}

TEST_F(Primitives, SemaphoreAdmitsOneWaiterForEachRelease) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 1);
  int admitted = 0;
  run([&](Task& root) {
    for (int child = 0; child < 3; ++child)
      spawn(root, [&](Task& task) { admitted += acquire_semaphore(task, &semaphore, kHere) == 0 ? 1 : 0; });
    for (const int expected : {1, 2, 3}) {
      EXPECT_EQ(try_acquire_semaphore(root, &semaphore, kHere), EAGAIN);
      EXPECT_EQ(admitted, expected);
      release_semaphore(root, &semaphore, kHere);
    }
    EXPECT_EQ(semaphore_value(root, &semaphore, kHere), 1);
  });
}

TEST_F(Primitives, BarrierKeepsItsRoundsApart) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 3);
  std::string rounds;
  int completions = 0;
  const auto take_part = [&](Task& task) {
    for (const char round : {'a', 'b', 'c'}) {
      rounds += round;
      if (arrive_at_barrier(task, &barrier, kHere)) ++completions;
    }
  };
  run([&](Task& root) {
    for (int child = 0; child < 3; ++child) spawn(root, take_part);
  });
  EXPECT_EQ(rounds, "aaabbbccc");
  EXPECT_EQ(completions, 3);
}

TEST_F(Primitives, OnceLetsInOneTaskAtATime) {
  const int flag = 0;
  std::string order;
  run([&](Task& root) {
    enter_once(root, &flag, false, kHere);
    spawn(root, [&](Task& child) {
      enter_once(child, &flag, false, kHere);
      order += was_once_left(&flag) ? "done" : "not done";
    });
    let_others_run(root);
    order += "leaving ";
    leave_once(root, &flag, kHere);
  });
  EXPECT_EQ(order, "leaving done");
}

TEST_F(Primitives, PlainLockCountsReentryOnlyIfAsked) {
  const int lock = 0;
  bool is_taken = false;
  const auto unlock = [](const volatile void* /*lock*/) {};
  run([&](Task& root) {
    take_plain_lock(root, &lock, Reentry::counts, kHere);
    EXPECT_FALSE(try_plain_lock(root, &lock, Reentry::blocks, kHere));
    EXPECT_TRUE(try_plain_lock(root, &lock, Reentry::counts, kHere));
    spawn(root, [&](Task& child) {
      take_plain_lock(child, &lock, Reentry::counts, kHere);
      is_taken = true;
    });
    release_plain_lock(root, &lock, unlock, kHere);
    let_others_run(root);
    EXPECT_FALSE(is_taken);
    release_plain_lock(root, &lock, unlock, kHere);
  });
  EXPECT_TRUE(is_taken);
}

}  // namespace
}  // namespace reweave::engine

#include <dlfcn.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "scenario.h"

namespace {

struct Noted {
  const char* name;
  ~Noted() { note("destroyed", name); }
};

pthread_t start_bare(const std::function<void()>& body) {
  pthread_t thread{};
  const auto call = [](void* function) -> void* {
    (*static_cast<const std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_create(&thread, nullptr, call, const_cast<std::function<void()>*>(&body));
  return thread;
}

long result_of(pthread_t thread) {
  void* result = nullptr;
  pthread_join(thread, &result);
  return result == PTHREAD_CANCELED ? 999 : reinterpret_cast<long>(result);
}

void cancel_in(const char* what, const std::function<void()>& blocker) {
  for (const bool waits : {false, true}) {
    const std::function<void()> body = [&] {
      const Noted noted{what};
      for (;;) blocker();
    };
    const pthread_t thread = start_bare(body);
    if (waits) nap();
    pthread_cancel(thread);
    SEE(result_of(thread));
  }
}

timespec soon() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += 2'000'000;
  return {time.tv_sec + time.tv_nsec / 1'000'000'000, time.tv_nsec % 1'000'000'000};
}

pthread_mutex_t* make_mutex(int type, int robustness = PTHREAD_MUTEX_STALLED,
                            int protocol = PTHREAD_PRIO_NONE) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  auto* mutex = new pthread_mutex_t;
  pthread_mutex_init(mutex, &attributes);
  return mutex;
}

long raw_futex(std::atomic<int>* word, long command, long value) {
  long result = SYS_futex;
  asm volatile("xorl %%r10d, %%r10d\n syscall"
               : "+a"(result)
               : "D"(word), "S"(command), "d"(value)
               : "rcx", "r10", "r11", "memory");
  return result;
}

}  // namespace

extern "C" void exit_with_c_cleanup(void (*cleanup)(void*));

SCENARIO(exit_unwinds) {
  pthread_key_t key{};
  pthread_key_create(&key, [](void*) { note("destroyed", "key"); });
  const std::function<void()> body = [&] {
    thread_local const Noted kLocal{"thread_local"};
    const Noted outer{"outer"};
    pthread_setspecific(key, &key);
    try {
      exit_with_c_cleanup([](void*) { note("ran", "a C clean-up handler"); });
    } catch (...) {
      note("ran", "catch");
      throw;
    }
  };
  for (int turn = 0; turn < 3; ++turn) SEE(result_of(start_bare(body)));
}

SCENARIO(main_thread_exits_first) {
  std::atexit([] { std::_Exit(conclude() + std::fflush(stdout)); });
  start([main = pthread_self()] {
    SEE(result_of(main));
    nap();
  }).detach();
  const Noted noted{"main's local"};
  pthread_exit(reinterpret_cast<void*>(5));
}

SCENARIO(cancellation_points) {
  const Pipe pipe;
  cancel_in("read", [&] { read_some(pipe.in); });
  cancel_in("poll", [] { poll(nullptr, 0, -1); });
  cancel_in("sleep", [] { sleep(1000); });
  cancel_in("pause", [] { pause(); });
  cancel_in("testcancel", [] { pthread_testcancel(); });
  FILE* stream = fdopen(pipe.in, "r");
  cancel_in("fgetc", [&] { std::fgetc(stream); });
  SEE(ftrylockfile(stream));
  funlockfile(stream);
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  cancel_in("sem_wait", [&] { sem_wait(&semaphore); });
  auto other = start([&] { sem_wait(&semaphore); });
  cancel_in("join", [&] { pthread_join(other.native_handle(), nullptr); });
  sem_post(&semaphore);
}

SCENARIO(cancelled_wait_holds_its_mutex) {
  pthread_mutex_t* mutex = make_mutex(PTHREAD_MUTEX_ERRORCHECK);
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  cancel_in("cond_wait", [&] {
    pthread_mutex_lock(mutex);
    pthread_cleanup_push([](void* held) { SEE(pthread_mutex_unlock(static_cast<pthread_mutex_t*>(held))); },
                         mutex);
    for (;;) pthread_cond_wait(&condition, mutex);
    pthread_cleanup_pop(0);
  });
  SEE(pthread_cond_destroy(&condition));
}

SCENARIO(cancellation_can_be_put_off) {
  pthread_barrier_t both;
  pthread_barrier_init(&both, nullptr, 2);
  const std::function<void()> body = [&] {
    int old = -2;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old);
    SEE(old);
    SEE(pthread_setcancelstate(7, nullptr));
    pthread_barrier_wait(&both);
    pthread_barrier_wait(&both);
    SEE(usleep(1000));
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    note("ran", "up to the next cancellation point");
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    note("ran", "too far");
  };
  const pthread_t thread = start_bare(body);
  pthread_barrier_wait(&both);
  pthread_cancel(thread);
  pthread_barrier_wait(&both);
  SEE(result_of(thread));
}

SCENARIO(barrier_rounds) {
  pthread_barrier_t barrier;
  SEE(pthread_barrier_init(&barrier, nullptr, 0));
  SEE(pthread_barrier_init(&barrier, nullptr, 3));
  std::atomic<int> arrived = 0;
  std::atomic<int> serial = 0;
  std::atomic<int> early = 0;
  const auto rounds = [&] {
    for (int round = 1; round <= 4; ++round) {
      ++arrived;
      const int result = pthread_barrier_wait(&barrier);
      serial += result == PTHREAD_BARRIER_SERIAL_THREAD ? 1 : 0;
      early += arrived < 3 * round ? 1 : 0;
    }
  };
  together({rounds, rounds, rounds});
  SEE(serial);
  SEE(early);
  SEE(pthread_barrier_destroy(&barrier));
}

SCENARIO(spin_lock_excludes) {
  pthread_spinlock_t lock{};
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  int count = 0;
  const auto add = [&] {
    pthread_spin_lock(&lock);
    const int before = count;
    sched_yield();
    count = before + 1;
    pthread_spin_unlock(&lock);
  };
  together({add, add, add});
  SEE(count);
  SEE(pthread_spin_trylock(&lock));
  SEE(pthread_spin_trylock(&lock));
  SEE(pthread_spin_unlock(&lock));
}

SCENARIO(stream_lock_keeps_lines_whole) {
  const Pipe pipe;
  FILE* out = fdopen(pipe.out, "w");
  const auto in_parts = [&] {
    flockfile(out);
    flockfile(out);
    std::fputs("a", out);
    funlockfile(out);
    nap();
    std::fputs("b", out);
    funlockfile(out);
  };
  together({in_parts, in_parts, [&] { std::fputs("ab", out); }});
  std::fclose(out);
  note("read", read_to_end(pipe.in));
}

SCENARIO(mutex_types) {
  for (const int protocol : {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT}) {
    for (const int type : {PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK}) {
      pthread_mutex_t* mutex = make_mutex(type, PTHREAD_MUTEX_STALLED, protocol);
      SEE(pthread_mutex_unlock(mutex));
      SEE(pthread_mutex_lock(mutex));
      SEE(pthread_mutex_lock(mutex));
      SEE(pthread_mutex_trylock(mutex));
      start([&] {
        const timespec time = soon();
        SEE(pthread_mutex_trylock(mutex));
        SEE(pthread_mutex_timedlock(mutex, &time));
        SEE(pthread_mutex_unlock(mutex));
      });
      SEE(pthread_mutex_destroy(mutex));
      for (int turn = 0; turn < 4; ++turn) SEE(pthread_mutex_unlock(mutex));
      SEE(pthread_mutex_destroy(mutex));
    }
  }
  pthread_mutex_t* plain = make_mutex(PTHREAD_MUTEX_ADAPTIVE_NP);
  const timespec bad{0, -1};
  const timespec time = soon();
  SEE(pthread_mutex_timedlock(plain, &bad));
  SEE(pthread_mutex_timedlock(plain, &bad));
  SEE(pthread_mutex_timedlock(plain, &time));
  SEE(pthread_mutex_clocklock(plain, CLOCK_PROCESS_CPUTIME_ID, &time));
}

SCENARIO(robust_mutex_outlives_its_owner) {
  pthread_mutex_t* mutex = make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
  for (const bool repairs : {true, false}) {
    const Pipe locked;
    const auto owner = start([&] {
      pthread_mutex_lock(mutex);
      close(locked.out);
    });
    read_to_end(locked.in);
    SEE(pthread_mutex_lock(mutex));
    if (repairs) SEE(pthread_mutex_consistent(mutex));
    SEE(pthread_mutex_unlock(mutex));
  }
  SEE(pthread_mutex_lock(mutex));
}

SCENARIO(queued_writer_keeps_readers_out) {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  SEE(pthread_rwlock_rdlock(&lock));
  start([&] {
    const timespec time = soon();
    SEE(pthread_rwlock_timedwrlock(&lock, &time));
  });
  auto writer = start([&] {
    pthread_rwlock_wrlock(&lock);
    SEE(pthread_rwlock_rdlock(&lock));
    pthread_rwlock_unlock(&lock);
  });
  for (; pthread_rwlock_tryrdlock(&lock) == 0; nap()) pthread_rwlock_unlock(&lock);
  pthread_rwlock_unlock(&lock);
  writer.join();
  SEE(pthread_rwlock_tryrdlock(&lock));
}

SCENARIO(c11_threads) {
  static mtx_t mutex;
  static cnd_t changed;
  static tss_t key;
  static int count = 0;
  static std::atomic<int> destroyed = 0;
  mtx_init(&mutex, mtx_timed);
  cnd_init(&changed);
  tss_create(&key, [](void*) { ++destroyed; });
  const auto body = [](void* exits) {
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, [] {
      thrd_yield();
      note("ran", "once");
    });
    const timespec time{0, 1'000'000};
    thrd_sleep(&time, nullptr);
    tss_set(key, &key);
    mtx_lock(&mutex);
    ++count;
    cnd_broadcast(&changed);
    mtx_unlock(&mutex);
    if (exits != nullptr) thrd_exit(-7);
    return -3;
  };
  std::array<thrd_t, 2> threads{};
  mtx_lock(&mutex);
  for (thrd_t& thread : threads) thrd_create(&thread, body, &thread == threads.data() ? &key : nullptr);
  while (count < 2) cnd_wait(&changed, &mutex);  // NOLINT(bugprone-infinite-loop)
  const timespec time = soon();
  while (cnd_timedwait(&changed, &mutex, &time) != thrd_timedout) {
  }
  SEE(mtx_trylock(&mutex));
  SEE(mtx_timedlock(&mutex, &time));
  for (int result = 0; const thrd_t thread : threads)
    SEE(thrd_join(thread, &result) == thrd_success ? result : 0);
  SEE(destroyed);
}

SCENARIO(names_and_ids) {
  const auto name_of = [](pthread_t thread) {
    std::array<char, 16> name{};
    pthread_getname_np(thread, name.data(), name.size());
    return std::string(name.data());
  };
  SEE(gettid() == getpid());
  note("name", name_of(pthread_self()));
  SEE(pthread_setname_np(pthread_self(), "much longer than 15 bytes"));
  SEE(pthread_setname_np(pthread_self(), "parent"));
  start([&, parent = pthread_self()] {
    SEE(gettid() != getpid() && gettid() == syscall(SYS_gettid));
    note("name", name_of(pthread_self()));
    pthread_setname_np(pthread_self(), "child");
    note("names", name_of(pthread_self()) + name_of(parent));
    cpu_set_t cpus;
    SEE(sched_getaffinity(gettid(), sizeof cpus, &cpus));
    const int cpu = sched_getcpu();
    CPU_ZERO(&cpus);
    SEE(pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus));
    CPU_SET(cpu, &cpus);
    SEE(pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus));
    SEE(pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0);
    const sched_param none{};
    int policy = -2;
    sched_param seen{};
    SEE(pthread_setschedparam(pthread_self(), SCHED_BATCH, &none));
    SEE(pthread_getschedparam(pthread_self(), &policy, &seen) == 0 ? policy : 0);
    SEE(pthread_setschedprio(pthread_self(), 5));
    pthread_attr_t attributes;
    char* stack = nullptr;
    std::size_t size = 0;
    SEE(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, reinterpret_cast<void**>(&stack), &size);
    SEE(reinterpret_cast<char*>(&size) > stack && reinterpret_cast<char*>(&size) < stack + size);
  });
}

SCENARIO(thread_locals_of_a_loaded_module) {
  void* module = dlopen(MODULE_PATH, RTLD_NOW);
  const auto count = reinterpret_cast<int (*)()>(dlsym(module, "count_calls"));
  for (int turn = 0; turn < 3; ++turn) {
    start([&] {
      SEE(count());
      SEE(count());
    });
    SEE(count());
  }
}

SCENARIO(bare_futex_instruction) {
  std::atomic<int> word = 0;
  SEE(raw_futex(&word, FUTEX_WAIT_PRIVATE, 1));
  const auto waker = start([&] {
    nap();
    word = 1;
    raw_futex(&word, FUTEX_WAKE_PRIVATE, 1);
  });
  while (word == 0) raw_futex(&word, FUTEX_WAIT_PRIVATE, 0);
  const timespec time{0, 2'000'000};
  SEE(takes(2, [&] { SEE(syscall(SYS_futex, &word, FUTEX_WAIT, 1, &time)); }));
}

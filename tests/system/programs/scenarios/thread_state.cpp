// What Linux and glibc keep for each thread: the floating-point environment, priorities, stacks and the like.
#include <alloca.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "../shared_memory.h"
#include "scenario.h"

namespace {

using Body = std::function<void()>;

struct Attributes {
  Attributes() { pthread_attr_init(&value); }
  pthread_attr_t value{};
};

struct Guard {
  ~Guard() { note("unwound", "guard"); }
};

int create(pthread_t& thread, const Body& body, const pthread_attr_t* attributes = nullptr) {
  const auto call = [](void* function) -> void* {
    (*static_cast<const Body*>(function))();
    return nullptr;
  };
  return pthread_create(&thread, attributes, call, const_cast<Body*>(&body));
}

void on_thread(const Body& body, const pthread_attr_t* attributes = nullptr) {
  pthread_t thread{};
  const int error = create(thread, body, attributes);
  if (error == 0) pthread_join(thread, nullptr);
  SEE(error);
}

bool lies_in(const void* address, const void* low, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(low) < bytes;
}

void on_signal(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(signal, &action, nullptr);
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// A function that has destructors to run can only be unwound from a call, so this one has none.
void wait_cancellably(void (*wait)()) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
  wait();
}

/// Runs `wait` on a thread that can be cancelled anywhere, and cancels it.
void cancel_in(void (*wait)()) {
  std::atomic<bool> is_ready = false;
  const Body body = [&] {
    const Guard guard;
    is_ready = true;
    wait_cancellably(wait);
  };
  pthread_t thread{};
  create(thread, body);
  while (!is_ready) nap();
  nap();
  pthread_cancel(thread);
  void* result = nullptr;
  pthread_join(thread, &result);
  SEE(result == PTHREAD_CANCELED);
}

}  // namespace

SCENARIO(floating_point_belongs_to_a_thread) {
  static const auto see = [] {
    SEE(std::fegetround());
    SEE(std::fetestexcept(FE_DIVBYZERO));
  };
  const auto divide = [] {
    volatile long double zero = 0;
    zero = 1 / zero;
  };
  on_thread([&] {
    std::fesetround(FE_UPWARD);
    divide();
    nap();
    see();
  });
  see();
  on_thread(see);
  std::fesetround(FE_DOWNWARD);
  divide();
  on_thread(see);
  on_signal(SIGUSR1, [](int) { see(); });
  pthread_kill(pthread_self(), SIGUSR1);
  see();
}

SCENARIO(a_new_thread_has_no_resolver_error) {
  for (int round = 0; round < 2; ++round) on_thread([] { SEE(std::exchange(h_errno, NO_DATA)); });
}

SCENARIO(calls_name_a_thread_by_its_id) {
  const int first = getpriority(PRIO_PROCESS, 0);
  on_thread([] {
    const pid_t id = gettid();
    SEE(setpriority(PRIO_PROCESS, static_cast<id_t>(id), 19));
    on_thread([] { SEE(getpriority(PRIO_PROCESS, 0)); });
    std::array<int, 12> attributes{};
    SEE(syscall(SYS_sched_getattr, id, attributes.data(), sizeof attributes, 0));
    SEE(attributes[4]);
    attributes[1] = SCHED_BATCH;
    SEE(syscall(SYS_sched_setattr, id, attributes.data(), 0));
    SEE(sched_getscheduler(id));
    SEE(syscall(SYS_ioprio_set, 1, id, 3 << 13));
    SEE(syscall(SYS_ioprio_get, 1, id));
    SEE(kill(id, 0));
    SEE(getpgid(id) == getpgid(0));
    pthread_setname_np(pthread_self(), "indexer");
    const std::string folder = "/proc/self/task/" + std::to_string(id);
    SEE(access((folder + "/stat").c_str(), R_OK));
    SEE(access((folder + "/nothing").c_str(), R_OK));
    note("name", read_to_end(open((folder + "/comm").c_str(), O_RDONLY)));
  });
  SEE(getpriority(PRIO_PROCESS, 0) == first);
  SEE(sched_getscheduler(0));
}

SCENARIO(a_thread_has_the_attributes_that_it_was_given) {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  Attributes given;
  pthread_attr_setstacksize(&given.value, 192 << 10);
  pthread_attr_setguardsize(&given.value, 8192);
  if (cpu_set_t first{}; CPU_ISSET(0, &cpus)) {
    CPU_SET(0, &first);
    pthread_attr_setaffinity_np(&given.value, sizeof first, &first);
    on_thread([&] { sched_getaffinity(0, sizeof cpus, &cpus); }, &given.value);
    if (CPU_COUNT(&cpus) != 1) note("affinity", "ignored");
  } else {
    on_thread([] {}, &given.value);
  }
  const Body describe = [] {
    pthread_attr_t own;
    pthread_getattr_np(pthread_self(), &own);
    void* low = nullptr;
    std::size_t bytes = 0;
    pthread_attr_getstack(&own, &low, &bytes);
    SEE(bytes);
    SEE(lies_in(&own, low, bytes));
    pthread_attr_getguardsize(&own, &bytes);
    SEE(bytes);
  };
  on_thread(describe, &given.value);
  pthread_attr_setstacksize(&given.value, std::size_t{1} << 50);
  on_thread(describe, &given.value);
}

SCENARIO(a_thread_runs_on_the_stack_that_it_was_given) {
  constexpr std::size_t kBytes = 24 << 10;
  alignas(4096) static std::array<char, 2 * kBytes> room;
  Attributes given;
  pthread_attr_setstack(&given.value, &room[kBytes], kBytes);
  on_thread(
      [] {
        const Guard guard;
        SEE(lies_in(&guard, &room[kBytes], kBytes));
        SEE(access(temporary("absent").c_str(), F_OK));
        pthread_cancel(pthread_self());
        pause();
      },
      &given.value);
  SEE(std::string_view(room.data(), kBytes).find_first_not_of('\0') == std::string_view::npos);
}

SCENARIO(a_nearly_full_stack_has_room_for_calls) {
  Attributes given;
  pthread_attr_setstacksize(&given.value, 64 << 10);
  const std::string path = temporary("deep");
  std::mutex mutex;
  for (const std::size_t left : {512, 1500, 3000}) {
    long result = 0;
    on_thread(
        [&] {
          pthread_attr_t own;
          pthread_getattr_np(pthread_self(), &own);
          void* low = nullptr;
          std::size_t bytes = 0;
          pthread_attr_getstack(&own, &low, &bytes);
          const auto make_calls = [&] {
            result = access(path.c_str(), F_OK) + (getuid() == geteuid() ? 10 : 0);
            const std::lock_guard lock(mutex);
            sched_yield();
          };
          // The first use of a function may bind it, which takes kilobytes.
          make_calls();
          *static_cast<volatile char*>(
              alloca(reinterpret_cast<char*>(&own) - static_cast<char*>(low) - left)) = 1;
          make_calls();
        },
        &given.value);
    SEE(result);
  }
}

SCENARIO(a_handler_runs_on_the_alternate_stack) {
  static stack_t given;
  std::vector<char> room(64 << 10);
  given = {&room[48 << 10], 0, 16 << 10};
  const auto handler = [](int) {
    stack_t own{};
    sigaltstack(nullptr, &own);
    SEE(own.ss_flags);
    SEE(lies_in(&own, given.ss_sp, given.ss_size));
    SEE(sigaltstack(&given, nullptr));
  };
  const stack_t bad{room.data(), 64, room.size()};
  SEE(sigaltstack(&bad, nullptr));
  SEE(sigaltstack(&given, nullptr));
  for (const int flags : {SA_ONSTACK, 0}) {
    on_signal(SIGUSR1, handler, flags);
    raise(SIGUSR1);
  }
  SEE(std::string_view(room.data(), 48 << 10).find_first_not_of('\0') == std::string_view::npos);
}

SCENARIO(queued_signals_come_in_order) {
  struct sigaction action{};
  action.sa_sigaction = [](int, siginfo_t* info, void*) { SEE(info->si_value.sival_int); };
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGRTMIN, &action, nullptr);
  sigset_t set{};
  sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  for (int value = 1; value <= 3; ++value) sigqueue(getpid(), SIGRTMIN, {value});
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  SEE(syscall(SYS_rt_sigprocmask, -1, 8, nullptr, 8));
}

SCENARIO(a_timed_semaphore_wait_is_not_restarted) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  on_signal(SIGUSR1, [](int) {}, SA_RESTART);
  poke_until_done(
      [&] {
        const timespec deadline{time(nullptr) + 100, 0};
        SEE(sem_timedwait(&semaphore, &deadline));
      },
      [](pthread_t thread) { pthread_kill(thread, SIGUSR1); });
}

SCENARIO(asynchronous_cancellation_ends_any_wait) {
  static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
  static int word = 0;
  pthread_mutex_lock(&held);
  cancel_in([] { pthread_mutex_lock(&held); });
  cancel_in([] { syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr); });
  cancel_in([] {
    for (;;) sched_yield();
  });
}

SCENARIO(a_requeued_waiter_waits_on_the_other_word) {
  static int first = 0;
  static int second = 0;
  const auto waiter = start([] { syscall(SYS_futex, &first, FUTEX_WAIT_PRIVATE, 0, nullptr); });
  SEE(syscall(SYS_futex, &first, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1, &second, 7));
  while (syscall(SYS_futex, &first, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1, &second, 0) == 0) nap();
  SEE(syscall(SYS_futex, &first, FUTEX_WAKE_PRIVATE, 1));
  SEE(syscall(SYS_futex, &second, FUTEX_WAKE_PRIVATE, 1));
}

SCENARIO(an_unrecoverable_mutex_stays_so) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t mutex;
  pthread_mutex_init(&mutex, &attributes);
  on_thread([&] { pthread_mutex_lock(&mutex); });
  SEE(pthread_mutex_lock(&mutex));
  SEE(pthread_mutex_unlock(&mutex));
  for (int round = 0; round < 2; ++round) SEE(pthread_mutex_lock(&mutex));
}

SCENARIO(a_joined_thread_is_gone) {
  const Body nothing = [] {};
  pthread_t thread{};
  create(thread, nothing);
  SEE(pthread_join(thread, nullptr));
#if !__GLIBC_PREREQ(2, 43)  // POSIX leaves these undefined, and glibc has stopped checking.
  SEE(pthread_join(thread, nullptr));
  SEE(pthread_detach(thread));
#endif
}

SCENARIO(a_child_exits_with_the_thread_that_forked_it) {
  on_thread([] {
    const pid_t child = fork();
    if (child != 0) return note_value("status", status_of(child));
    std::atexit([] { _exit(7); });
    pthread_exit(nullptr);
  });
}

SCENARIO(a_child_finds_a_shared_read_write_lock_held) {
  auto& lock = map_shared<pthread_rwlock_t>();
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_rwlock_init(&lock, &attributes);
  pthread_rwlock_rdlock(&lock);
  for (int round = 0; round < 2; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(pthread_rwlock_trywrlock(&lock));
    SEE(status_of(child));
    if (round == 0) pthread_rwlock_unlock(&lock);
  }
}

SCENARIO(a_child_that_stops_or_continues_sends_a_signal) {
  on_signal(SIGCHLD, [](int) {});
  sigset_t set{};
  sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  for (const int signal : {SIGSTOP, SIGCONT, SIGKILL}) {
    kill(child, signal);
    siginfo_t info{};
    sigwaitinfo(&set, &info);
    SEE(info.si_code);
  }
  SEE(status_of(child));
}

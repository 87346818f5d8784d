#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>

#include "scenario.h"

namespace {

std::atomic<int> handled = 0;
std::atomic<pthread_t> handled_on{};
sem_t posted;
sigjmp_buf way_out;

void count(int /*signal*/) {
  handled_on = pthread_self();
  ++handled;
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

sigset_t block(int signal, int how = SIG_BLOCK) {
  const sigset_t set = only(signal);
  pthread_sigmask(how, &set, nullptr);
  return set;
}

void interrupt(const std::function<void()>& blocker) {
  poke_until_done(blocker, [](pthread_t thread) { pthread_kill(thread, SIGUSR1); });
}

}  // namespace

SCENARIO(raise_and_masks) {
  handle(SIGUSR1, count);
  SEE(raise(SIGUSR1));
  SEE(handled);
  block(SIGUSR1);
  raise(SIGUSR1);
  raise(SIGUSR1);
  sigset_t set;
  SEE(sigpending(&set) == 0 && sigismember(&set, SIGUSR1) != 0);
  start([&] { SEE(pthread_sigmask(SIG_BLOCK, nullptr, &set) == 0 && sigismember(&set, SIGUSR1) != 0); });
  SEE(handled);
  block(SIGUSR1, SIG_UNBLOCK);
  SEE(handled);
  handle(SIGUSR2, count, SA_RESETHAND);
  raise(SIGUSR2);
  SEE(std::signal(SIGUSR2, SIG_IGN) == SIG_DFL);
  SEE(raise(SIGUSR2));
  SEE(raise(SIGWINCH));
  SEE(std::signal(SIGKILL, count) == SIG_ERR);
  SEE(pthread_kill(pthread_self(), 0));
  SEE(pthread_kill(pthread_self(), 100));
  SEE(kill(getpid(), -3));
}

SCENARIO(signals_interrupt_waits) {
  handle(SIGUSR1, count);
  const Pipe pipe;
  sem_init(&posted, 0, 0);
  interrupt([&] { note("read", read_some(pipe.in)); });
  interrupt([&] { SEE(poll(nullptr, 0, -1)); });
  interrupt([&] { SEE(pause()); });
  interrupt([&] { SEE(sem_wait(&posted)); });
  interrupt([&] { SEE(sleep(1000) > 900); });
  interrupt([&] {
    const timespec time{1000, 0};
    timespec left{};
    SEE(nanosleep(&time, &left));
    SEE(left.tv_sec > 900);
  });
}

SCENARIO(restarting_handler) {
  handle(SIGUSR1, count, SA_RESTART);
  const Pipe pipe;
  poke_until_done([&] { note("read", read_some(pipe.in, 1)); },
                  [&](pthread_t thread) {
                    if (handled < 2) pthread_kill(thread, SIGUSR1);
                    if (handled >= 2) write_all(pipe.out, "x");
                  });
  interrupt([&] { SEE(poll(nullptr, 0, -1)); });
}

SCENARIO(handler_runs_on_a_thread_that_waits_for_a_mutex) {
  sem_init(&posted, 0, 0);
  handle(SIGUSR1, [](int signal) {
    count(signal);
    sem_post(&posted);
  });
  std::mutex mutex;
  std::unique_lock held(mutex);
  auto waiter = start([&] { const std::lock_guard lock(mutex); });
  pthread_kill(waiter.native_handle(), SIGUSR1);
  sem_wait(&posted);
  SEE(handled_on == waiter.native_handle());
  held.unlock();
}

SCENARIO(signal_for_the_process_reaches_a_joining_main_thread) {
  static const Pipe kWake;
  handle(SIGTERM, [](int signal) {
    count(signal);
    write_all(kWake.out, "!");
  });
  start([] {
    block(SIGTERM);
    kill(getpid(), SIGTERM);
    note("read", read_some(kWake.in));
  });
  SEE(handled_on == pthread_self());
}

SCENARIO(sigwait_thread) {
  const sigset_t set = block(SIGTERM);
  int signal = 0;
  auto waiter = start([&] { sigwait(&set, &signal); });
  kill(getpid(), SIGTERM);
  waiter.join();
  SEE(signal);
  const timespec time{0, 2'000'000};
  SEE(takes(2, [&] { SEE(sigtimedwait(&set, nullptr, &time)); }));
  const sigset_t queued = block(SIGRTMIN);
  const auto sender = start([main = pthread_self()] {
    for (const int value : {5, 6}) pthread_sigqueue(main, SIGRTMIN, {value});
  });
  for (int turn = 0; turn < 2; ++turn) {
    siginfo_t info{};
    SEE(sigwaitinfo(&queued, &info) == SIGRTMIN && info.si_code == SI_QUEUE ? info.si_int : 0);
  }
}

SCENARIO(masks_that_hold_only_while_waiting) {
  handle(SIGUSR1, count);
  block(SIGUSR1);
  sigset_t none;
  sigemptyset(&none);
  const auto send = [main = pthread_self()] { pthread_kill(main, SIGUSR1); };
  auto sender = start(send);
  SEE(sigsuspend(&none));
  sender = start(send);
  SEE(ppoll(nullptr, 0, nullptr, &none));
  sender = start(send);
  SEE(pselect(0, nullptr, nullptr, nullptr, nullptr, &none));
  raise(SIGUSR1);
  SEE(handled);
}

SCENARIO(signalfd_reads) {
  const sigset_t set = block(SIGUSR1);
  const int fd = signalfd(-1, &set, 0);
  pollfd entry{fd, POLLIN, 0};
  SEE(poll(&entry, 1, 0));
  const auto sender = start([] { sigqueue(getpid(), SIGUSR1, {9}); });
  SEE(poll(&entry, 1, -1));
  signalfd_siginfo info{};
  SEE(read(fd, &info, 1));
  SEE(read(fd, &info, sizeof info));
  SEE(info.ssi_signo == SIGUSR1 && info.ssi_pid == static_cast<unsigned>(getpid()) ? info.ssi_int : 0);
  SEE(poll(&entry, 1, 0));
}

SCENARIO(broken_pipe_signal) {
  handle(SIGPIPE, count);
  const Pipe pipe;
  close(pipe.in);
  start([&] {
    SEE(write(pipe.out, "x", 1));
    SEE(handled_on == pthread_self());
  });
  SEE(handled);
}

SCENARIO(alarm_jumps_out_of_a_read) {
  SEE(alarm(100));
  SEE(alarm(0) > 50);
  handle(SIGALRM, [](int) { siglongjmp(way_out, 1); });
  const Pipe pipe;
  if (sigsetjmp(way_out, 1) == 0) {
    const itimerval setting{{}, {0, 2000}};
    setitimer(ITIMER_REAL, &setting, nullptr);
    char byte = 0;
    SEE(read(pipe.in, &byte, 1));
  }
  SEE(close(pipe.in));
  sigset_t set;
  SEE(sigprocmask(SIG_BLOCK, nullptr, &set) == 0 && sigismember(&set, SIGALRM) != 0);
}

SCENARIO(posix_timers) {
  const sigset_t set = block(SIGRTMIN);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGRTMIN;
  event.sigev_value.sival_int = 3;
  timer_t timer{};
  SEE(timer_create(CLOCK_MONOTONIC, &event, &timer));
  const itimerspec setting{{0, 1'000'000}, {0, 1'000'000}};
  SEE(timer_settime(timer, 0, &setting, nullptr));
  nap(5);
  siginfo_t info{};
  SEE(sigwaitinfo(&set, &info) == SIGRTMIN && info.si_code == SI_TIMER ? info.si_int : 0);
  SEE(timer_getoverrun(timer) >= 3);
  SEE(timer_delete(timer));
  SEE(timer_delete(timer));

  sem_init(&posted, 0, 0);
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { sem_post(&posted); };
  SEE(timer_create(CLOCK_REALTIME, &event, &timer));
  SEE(takes(3, [&] {
    timer_settime(timer, 0, &setting, nullptr);
    for (int turn = 0; turn < 3; ++turn) sem_wait(&posted);
  }));
  SEE(timer_delete(timer));
}

SCENARIO(program_handles_its_own_faults) {
  static void* const kPage = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  handle(SIGSEGV, [](int signal) {
    count(signal);
    mprotect(kPage, 4096, PROT_READ | PROT_WRITE);
  });
  start([] { *static_cast<volatile int*>(kPage) = 1; });
  SEE(handled);
  handle(SIGSEGV, [](int) { siglongjmp(way_out, 1); });
  mprotect(kPage, 4096, PROT_NONE);
  for (int turn = 0; turn < 2; ++turn) {
    if (sigsetjmp(way_out, 1) == 0) SEE(*static_cast<volatile int*>(kPage));
    note("went on", "after the fault");
  }
}

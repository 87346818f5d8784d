#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "../shared_memory.h"
#include "scenario.h"

namespace {

pid_t fork_to(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  body();
  _exit(0);
}

int status_of(pid_t child) {
  int status = -2;
  return waitpid(child, &status, 0) == child ? status & ~WCOREFLAG : -1;
}

}  // namespace

SCENARIO(fork_from_a_thread) {
  const Pipe pipe;
  const auto sleeper = start([] { nap(); });
  start([&] {
    const pid_t child = fork_to([&] {
      start([&] { write_all(pipe.out, __rdtsc() != 0 ? "from a thread of the child" : ""); });
      std::exit(3);
    });
    close(pipe.out);
    note("read", read_to_end(pipe.in));
    SEE(status_of(child));
    SEE(wait(nullptr));
  });
}

SCENARIO(children_die_of_their_signals) {
  SEE(status_of(fork_to([] { std::abort(); })));
  SEE(status_of(fork_to([] { raise(SIGSEGV); })));
  SEE(status_of(fork_to([] {
    const Pipe pipe;
    close(pipe.in);
    write_all(pipe.out, "x");
  })));
  const pid_t sleeper = fork_to([] { pause(); });
  SEE(waitpid(sleeper, nullptr, WNOHANG));
  SEE(kill(sleeper, SIGTERM));
  siginfo_t info{};
  SEE(waitid(P_PID, static_cast<id_t>(sleeper), &info, WEXITED | WNOWAIT));
  SEE(info.si_code == CLD_KILLED ? info.si_status : 0);
  SEE(status_of(sleeper));
}

SCENARIO(system_and_popen) {
  const auto other = start([] { nap(); });
  SEE(std::system("exit 4"));
  FILE* stream =
      popen("echo one; echo \"${LD_PRELOAD:-no preload}\"; env --list-signal-handling true 2>&1", "r");
  for (std::array<char, 64> line{}; std::fgets(line.data(), line.size(), stream) != nullptr;)
    note("read", line.data());
  SEE(pclose(stream));
}

SCENARIO(spawn_and_vfork) {
  const Pipe pipe;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.out, STDOUT_FILENO);
  std::array<std::string, 2> words{"echo", "spawned"};
  const std::array<char*, 3> arguments{words[0].data(), words[1].data(), nullptr};
  start([&] {
    pid_t child = 0;
    SEE(posix_spawnp(&child, "echo", &actions, nullptr, arguments.data(), environ));
    SEE(status_of(child));
    SEE(posix_spawn(&child, "/no/such/program", nullptr, nullptr, arguments.data(), environ));
    child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) {
      dup2(pipe.out, STDOUT_FILENO);
      execvp("echo", arguments.data());
      _exit(127);
    }
    SEE(status_of(child));
    close(pipe.out);
  });
  note("read", read_to_end(pipe.in));
  SEE(execv("/no/such/program", arguments.data()));
}

SCENARIO(polling_a_child_leaves_it_time) {
  const pid_t child = fork_to([] { nap(10); });
  int polls = 0;
  while (waitpid(child, nullptr, WNOHANG) == 0 && ++polls < 20'000) nap(1);
  SEE(polls < 20'000);
}

SCENARIO(signals_from_a_child) {
  static const Pipe kNews;
  std::signal(SIGCHLD, [](int) { write_all(kNews.out, "ended"); });
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  const Pipe go;
  const pid_t child = fork_to([&] {
    kill(getppid(), SIGUSR1);
    read_some(go.in);
  });
  siginfo_t info{};
  SEE(sigwaitinfo(&set, &info));
  SEE(info.si_pid == child);
  write_all(go.out, "x");
  note("read", read_some(kNews.in));
  SEE(status_of(child));
}

SCENARIO(memory_shared_with_a_child) {
  struct Shared {
    sem_t locked;
    pthread_mutex_t mutex;
    int value;
  };
  auto& shared = map_shared<Shared>();
  sem_init(&shared.locked, 1, 0);
  init_shared(shared.mutex);
  const pid_t child = fork_to([&] {
    pthread_mutex_lock(&shared.mutex);
    sem_post(&shared.locked);
    nap();
    shared.value = 5;
    pthread_mutex_unlock(&shared.mutex);
  });
  SEE(sem_wait(&shared.locked));
  SEE(pthread_mutex_lock(&shared.mutex));
  SEE(shared.value);
  SEE(status_of(child));
}

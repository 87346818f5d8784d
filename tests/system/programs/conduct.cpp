// Programs whose verdict under reweave is the point. The first argument names one.
#include <aio.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <array>
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>

#include "shared_memory.h"

namespace {

namespace fs = std::filesystem;

const char* argument = nullptr;

void beside(const std::function<void()>& other, const std::function<void()>& own) {
  std::thread thread(other);
  own();
  thread.join();
}

void nothing() {}

void read_byte(int fd) {
  char byte = 0;
  [[maybe_unused]] const ssize_t size = read(fd, &byte, 1);
}

std::array<int, 2> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  return ends;
}

void lost_update() {
  std::mutex mutex;
  int count = 0;
  const auto add = [&] {
    std::unique_lock lock(mutex);
    const int before = count;
    lock.unlock();
    lock.lock();
    count = before + 1;
  };
  beside(add, add);
  assert(count == 2);
}

void pipe_deadlock() {
  const auto first = make_pipe();
  const auto second = make_pipe();
  beside(
      [&] {
        pthread_setname_np(pthread_self(), "listener");
        std::fgetc(fdopen(first[0], "r"));
      },
      [&] { read_byte(second[0]); });
}

/// Takes each edge for one byte, so two writes that come together leave one unread.
void missed_edge() {
  const auto ends = make_pipe();
  const int set = epoll_create1(0);
  epoll_event event{EPOLLIN | EPOLLET, {}};
  epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
  beside(
      [&] {
        for (int turn = 0; turn < 2; ++turn) assert(write(ends[1], "x", 1) == 1);
      },
      [&] {
        for (int turn = 0; turn < 2; ++turn) {
          epoll_wait(set, &event, 1, -1);
          read_byte(ends[0]);
        }
      });
}

/// The signal may come between the test and the pause.
void missed_signal() {
  static volatile std::sig_atomic_t came = 0;
  static std::mutex mutex;
  std::signal(SIGUSR1, [](int) { came = 1; });
  beside([main = pthread_self()] { pthread_kill(main, SIGUSR1); },
         [] {
           if (came != 0) return;
           {
             const std::lock_guard lock(mutex);
           }
           pause();
         });
}

void handler_takes_a_lock() {
  static std::mutex mutex;
  std::signal(SIGUSR1, [](int) { const std::lock_guard again(mutex); });
  const std::lock_guard lock(mutex);
  raise(SIGUSR1);
}

void reader_behind_writer() {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  beside(
      [&] {
        pthread_rwlock_wrlock(&lock);
        pthread_rwlock_unlock(&lock);
      },
      [&] {
        for (int turn = 0; turn < 2; ++turn) pthread_rwlock_rdlock(&lock);
        for (int turn = 0; turn < 2; ++turn) pthread_rwlock_unlock(&lock);
      });
}

void broken_pipe() {
  const auto ends = make_pipe();
  beside([&] { close(ends[0]); }, [&] { assert(write(ends[1], "x", 1) == 1); });
}

/// Connects to the port in the argument, and sends back what it gets there.
void outside_client() {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(std::stoi(argument))), {htonl(INADDR_LOOPBACK)}};
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  assert(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  beside(nothing, [&] { read_byte(fd); });
}

void slow_child() {
  beside(nothing, [] { assert(std::system("sleep 20") == 0); });
}

/// The child works for 700 ms, in a grandchild.
void busy_child() {
  const auto in_child = [](const std::function<void()>& body) {
    if (fork() == 0) {
      body();
      _exit(0);
    }
    wait(nullptr);
  };
  beside(nothing, [&] {
    in_child([&] {
      in_child([] {
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(700);
        while (std::chrono::steady_clock::now() < end) {
        }
      });
    });
  });
}

void serve_another_program() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  assert(bind(server, name, size) == 0 && getsockname(server, name, &size) == 0 && listen(server, 1) == 0);
  const std::string client = "bash -c 'read word </dev/tcp/127.0.0.1/" +
                             std::to_string(ntohs(address.sin_port)) + " && test $word = hello'";
  beside(
      [&] {
        const int connection = accept(server, name, &size);
        assert(address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
        assert(write(connection, "hello\n", 6) == 6);
      },
      [&] { assert(std::system(client.c_str()) == 0); });
}

void silent_datagrams() {
  sockaddr_un address{AF_UNIX, {}};
  (fs::temp_directory_path() / "socket").string().copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* name = reinterpret_cast<sockaddr*>(&address);
  const int server = socket(AF_UNIX, SOCK_DGRAM, 0);
  assert(bind(server, name, sizeof address) == 0);
  beside([&] { sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, 0, name, sizeof address); },
         [&] {
           for (int turn = 0; turn < 2; ++turn) read_byte(server);
         });
}

/// Correct, unless another run holds the folder that the argument names.
void hold_a_folder() {
  assert(mkdir(argument, 0700) == 0);
  beside(nothing, [] { assert(std::system("sleep 0.1") == 0); });
  rmdir(argument);
}

void leave_a_folder() {
  if (!fs::exists(argument)) beside([] { fs::create_directory(argument); }, nothing);
}

void check_then_make() {
  const fs::path folder = fs::temp_directory_path() / "cache";
  const auto make = [&] {
    if (!fs::exists(folder)) assert(mkdir(folder.c_str(), 0700) == 0);
  };
  beside(make, make);
}

/// Waits for a file to appear, and then to grow, with no pause.
void poll_a_file() {
  const fs::path path = fs::temp_directory_path() / "ready";
  beside(
      [&] {
        sleep(1);
        std::ofstream file(path);
        sleep(1);
        file << 'x';
      },
      [&] {
        while (!fs::exists(path)) {
        }
        char byte = 0;
        for (const int fd = open(path.c_str(), O_RDONLY); read(fd, &byte, 1) == 0;) {
        }
      });
}

/// Sleeps until a child, which goes on running, has made a file.
void sleep_for_a_child() {
  const fs::path path = fs::temp_directory_path() / "made";
  if (fork() == 0) {
    usleep(20'000);
    std::ofstream(path).close();
    pause();
  }
  beside(nothing, [] { usleep(900'000); });
  assert(fs::exists(path));
}

void lost_update_with_a_log() {
  std::ofstream(argument) << "log";
  lost_update();
}

void machine() {
  beside(nothing, nothing);
  std::array<unsigned, 4> numbers{std::random_device()(), arc4random()};
  assert(getrandom(&numbers[2], sizeof(unsigned), 0) == sizeof(unsigned));
  std::ifstream("/dev/urandom").read(reinterpret_cast<char*>(&numbers[3]), sizeof(unsigned));
  for (const unsigned number : numbers) std::cout << number << ' ';
  const auto before = __rdtsc();
  sleep(1);
  unsigned cpu = 0;
  const auto after = __rdtscp(&cpu);
  while (__rdtsc() - after < 1'000'000) {
  }
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  std::cout << "\nmilliseconds " << (after - before) / 1'000'000 << "\ncpus "
            << std::thread::hardware_concurrency() << ' ' << sysconf(_SC_NPROCESSORS_CONF) << ' '
            << CPU_COUNT(&cpus) << '\n';
}

void litter() {
  const fs::path folder = fs::temp_directory_path();
  assert(folder == std::getenv("TEST_TMPDIR") && fs::is_empty(folder));
  fs::create_directories(folder / "a/b");
  beside([&] { std::ofstream(folder / "a/b/file") << "litter"; },
         [&] { fs::create_symlink(argument, folder / "link"); });
  fs::permissions(folder / "a/b", fs::perms::none);
}

/// Fails unless standard input is the argument.
void expect_input() {
  std::string text;
  beside([&] { std::getline(std::cin, text, '\0'); }, nothing);
  assert(text == argument);
}

void expect_variable() {
  assert(std::getenv(argument) != nullptr && std::getenv("LD_PRELOAD") == nullptr);
  lost_update();
}

/// Counts its runs in the file that the argument names, and takes other steps each time.
void remember() {
  std::ofstream(argument, std::ios::app) << 'x';
  std::mutex mutex;
  for (auto turns = fs::file_size(argument); turns > 0; --turns) const std::lock_guard lock(mutex);
  beside(nothing, nothing);
}

void system_v_wait() {
  sembuf down{0, -1, 0};
  const int set = std::stoi(argument);
  beside(
      [&] {
        sleep(1);
        sembuf up{0, 1, 0};
        semop(set, &up, 1);
      },
      [&] { semop(set, &down, 1); });
}

void hidden_thread() {
  char byte = 0;
  aiocb request{.aio_fildes = make_pipe()[0], .aio_buf = &byte, .aio_nbytes = 1};
  aio_read(&request);
}

void late_exec() {
  beside(nothing, nothing);
  execlp("true", "true", nullptr);
}

void shared_barrier() {
  auto* barrier = &map_shared<pthread_barrier_t>();
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(barrier, &attributes, 2);
  assert(fork() >= 0);
  pthread_barrier_wait(barrier);
}

/// SLOW_CHILD decides whether the child is done with the mutex and the semaphore when the parent looks.
void race_a_child() {
  struct Shared {
    sem_t begun;
    sem_t done;
    pthread_mutex_t mutex;
  };
  auto& shared = map_shared<Shared>();
  sem_init(&shared.begun, 1, 0);
  sem_init(&shared.done, 1, 0);
  init_shared(shared.mutex);
  if (fork() == 0) {
    pthread_mutex_lock(&shared.mutex);
    if (std::getenv("SLOW_CHILD") != nullptr) {
      sem_post(&shared.begun);
      usleep(50'000);
    }
    pthread_mutex_unlock(&shared.mutex);
    sem_post(&shared.done);
    sem_post(&shared.begun);
    _exit(0);
  }
  sem_wait(&shared.begun);
  int count = 0;
  sem_getvalue(&shared.done, &count);
  if (count == 0) sched_yield();
  if (sem_trywait(&shared.done) != 0) sched_yield();
  if (pthread_mutex_trylock(&shared.mutex) != 0) pthread_mutex_lock(&shared.mutex);
  wait(nullptr);
}

void crash_with_handler() {
  std::signal(SIGSEGV, [](int signal) {
    std::fputs("the program's own handler ran\n", stderr);
    std::signal(signal, SIG_DFL);
    raise(signal);
  });
  beside([] { *reinterpret_cast<volatile int*>(getauxval(AT_IGNORE)) = 1; }, nothing);
}

}  // namespace

int main(int count, char** arguments) {
#define NAMED(name) {#name, name}
  const std::map<std::string, void (*)()> programs{NAMED(lost_update),
                                                   NAMED(handler_takes_a_lock),
                                                   NAMED(pipe_deadlock),
                                                   NAMED(missed_edge),
                                                   NAMED(missed_signal),
                                                   NAMED(reader_behind_writer),
                                                   NAMED(broken_pipe),
                                                   NAMED(outside_client),
                                                   NAMED(slow_child),
                                                   NAMED(busy_child),
                                                   NAMED(serve_another_program),
                                                   NAMED(silent_datagrams),
                                                   NAMED(hold_a_folder),
                                                   NAMED(lost_update_with_a_log),
                                                   NAMED(leave_a_folder),
                                                   NAMED(check_then_make),
                                                   NAMED(poll_a_file),
                                                   NAMED(sleep_for_a_child),
                                                   NAMED(race_a_child),
                                                   NAMED(machine),
                                                   NAMED(litter),
                                                   NAMED(expect_input),
                                                   NAMED(expect_variable),
                                                   NAMED(remember),
                                                   NAMED(system_v_wait),
                                                   NAMED(hidden_thread),
                                                   NAMED(late_exec),
                                                   NAMED(shared_barrier),
                                                   NAMED(crash_with_handler)};
  argument = count > 2 ? arguments[2] : "";
  programs.at(arguments[1])();
}

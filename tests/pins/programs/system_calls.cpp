// Bugs that take a switch at a system call. The pins in ../v1 count this program's operations, so it must not
// change. Each bug is a lost update around one call, after other calls of the kind that the argument names.
#include <fcntl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

namespace {

int total = 0;
char byte = 'x';

template <class Call>
void count_around(Call call) {
  const int seen = total;
  call();
  total = seen + 1;
}

void use_files(int worker) {
  const std::string folder = std::string(std::getenv("TMPDIR")) + "/" + std::to_string(worker);
  const std::string file = folder + "/data";
  mkdir(folder.c_str(), S_IRWXU);
  const int fd = open(file.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  assert(write(fd, &byte, 1) == 1 && lseek(fd, 0, SEEK_SET) == 0 && read(fd, &byte, 1) == 1);
  close(fd);
  count_around([&] { unlink(file.c_str()); });
  rmdir(folder.c_str());
}

void use_pipes(int /*worker*/) {
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0 && write(ends[1], "xy", 2) == 2 && read(ends[0], &byte, 1) == 1);
  count_around([&] { assert(read(ends[0], &byte, 1) == 1); });
  for (const int end : ends) close(end);
}

void use_select(int /*worker*/) {
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0 && write(ends[1], &byte, 1) == 1);
  const auto look = [&] {
    fd_set wanted;
    FD_ZERO(&wanted);
    FD_SET(ends[0], &wanted);
    timeval limit{60, 0};
    assert(select(ends[0] + 1, &wanted, nullptr, nullptr, &limit) == 1);
  };
  look();
  count_around(look);
  for (const int end : ends) close(end);
}

void use_timers(int /*worker*/) {
  const int fd = timerfd_create(CLOCK_MONOTONIC, 0);
  const itimerspec once{.it_interval = {}, .it_value = {0, 5'000'000}};
  const auto set = [&] { assert(timerfd_settime(fd, 0, &once, nullptr) == 0); };
  std::uint64_t expirations = 0;
  set();
  assert(read(fd, &expirations, sizeof expirations) > 0);
  usleep(1000);
  count_around(set);
  close(fd);
}

void use_children(int worker) {
  if (worker == 1) {
    ++total;
    return;
  }
  std::array<int, 2> ends{};
  assert(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) _exit(read(ends[0], &byte, 1) == 1 ? 0 : 1);
  assert(waitpid(child, nullptr, WNOHANG) == 0);
  count_around([&] { assert(waitpid(child, nullptr, WNOHANG) == 0); });
  assert(write(ends[1], &byte, 1) == 1 && waitpid(child, nullptr, 0) == child);
  for (const int end : ends) close(end);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)(int)> uses{{"files", use_files},
                                                  {"pipes", use_pipes},
                                                  {"select", use_select},
                                                  {"timers", use_timers},
                                                  {"children", use_children}};
  const auto use = uses.at(arguments[1]);
  use(0);
  std::thread other(use, 1);
  use(2);
  other.join();
  assert(total == 3);
}

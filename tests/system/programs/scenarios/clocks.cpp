#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "scenario.h"

namespace {

long milliseconds(const timespec& time) { return time.tv_sec * 1000 + time.tv_nsec / 1'000'000; }

long read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return milliseconds(time);
}

long date_of(const std::string& path) {
  struct stat status{};
  struct statx extended{};
  stat(path.c_str(), &status);
  statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS, &extended);
  SEE(extended.stx_mtime.tv_sec == status.st_mtim.tv_sec);
  return milliseconds(status.st_mtim);
}

}  // namespace

SCENARIO(files_are_dated_by_the_clock) {
  const std::string path = temporary("dated");
  const auto is_recent = [&] { return std::abs(read_clock(CLOCK_REALTIME) - date_of(path)) < 60'000; };
  const int fd = creat(path.c_str(), 0600);
  SEE(is_recent());
  const std::array<std::function<void()>, 4> changes{
      [&] { write_all(fd, "text"); }, [&] { SEE(pwrite(fd, "x", 1, 0)); }, [&] { SEE(ftruncate(fd, 1)); },
      [&] { futimens(fd, nullptr); }};
  for (const auto& change : changes) {
    const long before = date_of(path);
    nap(40);
    SEE(date_of(path) == before);
    start(change).join();
    SEE(date_of(path) - before >= 20);
  }
  const std::array<timespec, 2> times{timespec{1000, 0}, timespec{2000, 0}};
  SEE(utimensat(AT_FDCWD, path.c_str(), times.data(), 0));
  SEE(date_of(path));
  write_all(fd, "more");
  SEE(is_recent());
  unlink(path.c_str());
}

SCENARIO(sleeping_takes_no_cpu_time) {
  start([] {
    clockid_t own{};
    timespec resolution{};
    SEE(pthread_getcpuclockid(pthread_self(), &own));
    SEE(clock_getres(own, &resolution));
    for (const clockid_t clock : {own, CLOCK_PROCESS_CPUTIME_ID}) {
      const long before = read_clock(clock);
      nap(100);
      SEE(read_clock(clock) - before < 50);
    }
    SEE(takes(4, [] {
      for (const clock_t before = clock(); clock() - before < CLOCKS_PER_SEC / 100;) {
      }
    }));
  }).join();
}

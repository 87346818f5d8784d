// Looks at the clock and at the dates of files. The first argument says how.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "two_threads.h"

static long microseconds(void) {
  struct timeval time;
  gettimeofday(&time, NULL);
  return (time.tv_sec * 1000000) + time.tv_usec;
}

static time_t date_of(const char* path) {
  struct stat status;
  return lstat(path, &status) == 0 ? status.st_mtime : -1;
}

/// Holds natively too, but for its hour-long sleeps.
static void check_files(const char* program) {
  const time_t start = time(NULL);
  assert(date_of(program) <= start && chdir(getenv("TMPDIR")) == 0);
  sleep(3600);
  assert(mkdir("folder", 0700) == 0 && symlink("folder", "link") == 0);
  sleep(3600);
  assert(date_of(".") == start + 3600 && date_of("folder") == start + 3600 &&
         date_of("link") == start + 3600);
  close(creat("folder/file", 0600));
  assert(date_of("folder") == start + 7200 && date_of("folder/file") == start + 7200);
  assert(system("echo >by_child") == 0 && date_of("by_child") >= start + 7200);
}

static void check_time_passes(void) {
  const long start = microseconds();
  usleep(10000);
  const long woken = microseconds();
  assert(woken - start > 10000 && woken - start < 10100);
  add_twice(add_safely);
  assert(microseconds() > woken);
}

static void check_bad_clocks(void) {
  struct timespec time = {0, 1};
  assert(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &time, NULL) == EOPNOTSUPP);
  assert(clock_gettime(-1, &time) == -1 && clock_gettime(10, &time) == -1 && errno == EINVAL);
}

static void* read_clock_and_add(void* unused) {
  microseconds();
  usleep(10000);
  return add_in_two_steps(unused);
}

int main(int count, char** words) {
  const char* const mode = count > 1 ? words[1] : "";
  if (strcmp(mode, "files") == 0) check_files(words[0]);
  if (strcmp(mode, "passing") == 0) check_time_passes();
  if (strcmp(mode, "bad-clocks") == 0) check_bad_clocks();
  if (strcmp(mode, "tie") == 0) return add_twice(read_clock_and_add) != 2;
  if (strcmp(mode, "print") == 0) return add_twice(add_safely) && printf("%ld\n", time(NULL));
  if (strcmp(mode, "expiring") == 0) {
    // Stands for a certificate, which is valid from the date in a file.
    long valid_from = 0;
    assert(fscanf(fopen("valid_from", "r"), "%ld", &valid_from) == 1 &&
           time(NULL) >= valid_from);  // NOLINT(cert-err34-c)
    assert(add_twice(access("fixed", F_OK) == 0 ? add_safely : add_in_two_steps) == 2);
  }
  return 0;
}

// Flaky tests that no order of locks explains. The first argument names one.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "reweave/choose.h"

static atomic_int done;
static int number;  // The second argument.

static pthread_t start(void* (*routine)(void*)) {
  pthread_t thread = 0;
  pthread_create(&thread, NULL, routine, NULL);
  return thread;
}

static void* bystander(void* unused) { return unused; }

static void* needed(void* unused) {
  ++done;
  return unused;
}

/// Sleeps for `number` milliseconds, and then expects `least` of the three threads to be done.
static void sleep_for(void* (*first)(void*), void* (*second)(void*), int least) {
  const pthread_t threads[] = {start(first), start(second), start(bystander)};
  usleep(number * 1000);
  assert(done >= least);
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
}

static void one_late(void) { sleep_for(bystander, needed, 1); }
static void either_late(void) { sleep_for(needed, needed, 2); }
static void both_late(void) { sleep_for(needed, needed, 1); }

static void retries(void) {
  const pthread_t thread = start(needed);
  for (int tries = 0; tries < 10 && done == 0; ++tries) usleep(5000);
  assert(done == 1);
  pthread_join(thread, NULL);
}

static double milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  static time_t first;
  if (first == 0) first = time.tv_sec;
  return (double)(time.tv_sec - first) * 1e3 + (double)time.tv_nsec / 1e6;
}

static void time_bound(void) {
  const double before = milliseconds();
  assert(milliseconds() - before < number);
}

static int ends[2];

static void* answer(void* unused) {
  const ssize_t written = write(ends[1], "x", 1);
  assert(written == 1);
  return unused;
}

static void on_alarm(int signal) { (void)signal; }

static void interrupted(void) {
  const struct itimerval once = {.it_value = {.tv_usec = 30000}};
  if (pipe(ends) != 0) abort();
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &once, NULL);
  const pthread_t thread = start(answer);
  struct pollfd readable = {ends[0], POLLIN, 0};
  assert(poll(&readable, 1, -1) == 1);
  pthread_join(thread, NULL);
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void lock_both(int first) {
  pthread_mutex_lock(&locks[first]);
  pthread_mutex_lock(&locks[1 - first]);
  pthread_mutex_unlock(&locks[0]);
  pthread_mutex_unlock(&locks[1]);
}

static unsigned draw(void) {
  unsigned value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) abort();
  return value;
}

static void* seldom_backwards(void* unused) {
  lock_both(draw() % 8 == 0);
  return unused;
}

/// Nearly every late run breaks the bound, and few runs reach the deadlock.
static void bound_and_deadlock(void) {
  const double before = milliseconds();
  const pthread_t thread = start(seldom_backwards);
  lock_both(0);
  pthread_join(thread, NULL);
  assert(milliseconds() - before < 1);
}

/// Expects no period of `number` seconds to begin between the second reading and the fourth.
static void same_period(void) {
  time(NULL);
  usleep(1000);
  const time_t before = time(NULL);  // The first of the pair.
  usleep(1000);
  time(NULL);
  const time_t after = time(NULL);  // The second of the pair.
  assert(before / number == after / number);
  time(NULL);
}

static void seeded_by_time(void) { assert(time(NULL) % 8 != 3); }

static void early_draw(void) { assert(draw() % 16 != 0); }

static void* drawing(void* unused) {
  early_draw();
  return unused;
}

static void later_draw(void) { pthread_join(start(drawing), NULL); }

static void* show_stack(void* unused) {
  printf("%p\n", (void*)&unused);
  return NULL;
}

/// Prints an address on the heap, in a mapping, on the main stack and on another.
static void addresses(void) {
  void* const block = malloc(3000);
  printf("%p\n%p\n", block, mmap(NULL, 1 << 22, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  free(block);
  show_stack(NULL);
  pthread_join(start(show_stack), NULL);
}

static void hashed_address(void) {
  void* const block = malloc(3000);
  assert((uintptr_t)block / 4096 % 4 != 1);
  free(block);
}

static void few_cpus(void) { assert(sysconf(_SC_NPROCESSORS_ONLN) != number); }

static void system_file(void) { close(open("/proc/self/status", O_RDONLY)); }

/// As LLVM's OpenMP runtime does, and in few runs if it has an argument.
static void checks_cpu_list(void) {
  const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  if (number != 0 && cpus != number) return;
  FILE* const list = fopen("/proc/cpuinfo", "r");
  long listed = 0;
  for (char line[4096]; fgets(line, sizeof line, list) != NULL;) listed += strncmp(line, "processor", 9) == 0;
  fclose(list);
  assert(cpus <= listed || cpus == 2);
}

static void three_faults(void) {
  int tries = 0;
  while (tries < 3 && reweave_choose(2) == 1) ++tries;
  assert(tries < 3 && reweave_choose(0) == 0);
}

#define MODE(name) \
  if (strcmp(arguments[1], #name) == 0) return name(), 0

int main(int count, char** arguments) {
  number = count > 2 ? atoi(arguments[2]) : 0;
  MODE(one_late);
  MODE(either_late);
  MODE(both_late);
  MODE(retries);
  MODE(time_bound);
  MODE(interrupted);
  MODE(bound_and_deadlock);
  MODE(same_period);
  MODE(seeded_by_time);
  MODE(early_draw);
  MODE(later_draw);
  MODE(addresses);
  MODE(hashed_address);
  MODE(few_cpus);
  MODE(system_file);
  MODE(checks_cpu_list);
  MODE(three_faults);
  return 2;
}

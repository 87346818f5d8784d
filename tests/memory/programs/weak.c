// Programs that only a weak memory order breaks, and correct ones that a careless model of it would. The
// first argument names one. Tests look for the lines that end in a comment.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(atomic, order) atomic_load_explicit(&(atomic), memory_order_##order)
#define STORE(atomic, value, order) atomic_store_explicit(&(atomic), value, memory_order_##order)

static atomic_int x, y;
static int seen[2];

static void buffer_x(void) {
  STORE(x, 1, release);        // store x
  seen[0] = LOAD(y, acquire);  // load y
}
static void buffer_y(void) {
  STORE(y, 1, release);        // store y
  seen[1] = LOAD(x, acquire);  // load x
}
static void one_sees_the_other(void) { assert(seen[0] + seen[1] > 0); }

static void fenced_x(void) {
  STORE(x, 1, relaxed);
  atomic_thread_fence(memory_order_seq_cst);
  seen[0] = LOAD(y, relaxed);
}
static void fenced_y(void) {
  STORE(y, 1, relaxed);
  atomic_thread_fence(memory_order_seq_cst);
  seen[1] = LOAD(x, relaxed);
}

// A barrier on all processors stands in for the other thread's fence.
static void barrier_y(void) {
  STORE(y, 1, relaxed);
  syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
  seen[1] = LOAD(x, relaxed);
}

static void send_value(void) {
  STORE(x, 7, relaxed);   // first value
  STORE(x, -8, relaxed);  // second value
  STORE(y, 1, relaxed);
}
static void receive_value(void) {
  if (LOAD(y, relaxed) == 1) assert(LOAD(x, relaxed) != 7);  // load value
}

static void write_x_then_y(void) {
  STORE(x, 1, release);
  STORE(y, 2, release);
}
static void write_y_then_x(void) {
  STORE(y, 1, release);
  STORE(x, 2, release);
}
static void a_second_store_is_last(void) { assert(x == 2 || y == 2); }

static void try_once(void) {
  int expected = 0;
  if (atomic_compare_exchange_weak(&x, &expected, 1)) y = 1;  // weak exchange
}
static void someone_has_won(void) { assert(y == 1); }

static void set_x(void) { STORE(x, 1, relaxed); }
static void spin_on_x(void) {
  while (LOAD(x, relaxed) == 0) continue;
}
static void read_after_sleep(void) {
  sleep(10);
  assert(LOAD(x, relaxed) == 1);
}

static const char* flag_path(void) {
  static _Thread_local char path[4096];
  snprintf(path, sizeof path, "%s/flag", getenv("TMPDIR"));
  return path;
}
static void send_by_file(void) {
  set_x();
  close(creat(flag_path(), 0600));
}
static void receive_by_file(void) {
  LOAD(y, relaxed);  // A switch point.
  if (access(flag_path(), F_OK) == 0) assert(LOAD(x, relaxed) == 1);
}

void AnnotateIgnoreSyncBegin(const char* file, int line);  // NOLINT(readability-identifier-naming)
void AnnotateIgnoreSyncEnd(const char* file, int line);    // NOLINT(readability-identifier-naming)
static void send_unseen(void) {
  set_x();
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
  STORE(y, 1, release);
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
}
static void receive_acquiring(void) {
  if (LOAD(y, acquire) == 1) assert(LOAD(x, relaxed) == 1);
}

static union {
  _Atomic uint64_t whole;
  _Atomic uint32_t halves[2];
} word;
static void write_half(void) { STORE(word.halves[0], 1, relaxed); }
static void read_whole_then_half(void) {
  if (LOAD(word.whole, relaxed) != 0) assert(LOAD(word.halves[0], relaxed) == 1);
}

static void nothing(void) {}

typedef void (*Part)(void);
static const struct {
  const char* name;
  Part threads[2];
  Part check;
} kScenarios[] = {
    {"store_buffering", {buffer_x, buffer_y}, one_sees_the_other},
    {"message_passing", {send_value, receive_value}, nothing},
    {"crossed_stores", {write_x_then_y, write_y_then_x}, a_second_store_is_last},
    {"weak_exchange", {try_once, try_once}, someone_has_won},
    {"fences", {fenced_x, fenced_y}, one_sees_the_other},
    {"membarrier", {buffer_x, barrier_y}, one_sees_the_other},
    {"spin", {set_x, spin_on_x}, nothing},
    {"sleep", {set_x, read_after_sleep}, nothing},
    {"file", {send_by_file, receive_by_file}, nothing},
    {"ignored_order", {send_unseen, receive_acquiring}, nothing},
    {"mixed_sizes", {write_half, read_whole_then_half}, nothing},
};

static void* run_part(void* part) {
  (*(const Part*)part)();
  return NULL;
}

int main(int count, char** arguments) {
  for (size_t at = 0; count == 2 && at < sizeof kScenarios / sizeof *kScenarios; ++at) {
    if (strcmp(kScenarios[at].name, arguments[1]) != 0) continue;
    pthread_t threads[2];
    for (int own = 0; own < 2; ++own)
      pthread_create(&threads[own], NULL, run_part, (void*)&kScenarios[at].threads[own]);
    for (int own = 0; own < 2; ++own) pthread_join(threads[own], NULL);
    kScenarios[at].check();
    return 0;
  }
  return 2;
}

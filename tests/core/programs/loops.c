// Loops that wait, work or sleep. The first argument names one. It is built at -O0 and at -O2.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int flag, other_flag, turn;
static long count;
static volatile unsigned long sink;

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pthread_t start(void* (*routine)(void*), long argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, (void*)argument);
  return thread;
}

/// A release store is a plain instruction, which no switch point reveals.
static void store(atomic_int* word, int value) { atomic_store_explicit(word, value, memory_order_release); }

__attribute__((noinline)) static int load(atomic_int* word) { return *word; }

static void* set_flag_after(void* delay) {
  sleep((unsigned)(long)delay);
  store(&flag, 1);
  return NULL;
}

static void add_locked(void) {
  pthread_mutex_lock(&mutex);
  ++count;
  pthread_mutex_unlock(&mutex);
}

static int load_locked(atomic_int* word) {
  pthread_mutex_lock(&mutex);
  const int value = *word;
  pthread_mutex_unlock(&mutex);
  return value;
}

// Work, which takes milliseconds natively.

static void work(const char* kind) {
  const double begin = seconds();
  for (int item = 0; item < 60000; ++item) {
    if (strcmp(kind, "locks") == 0) add_locked();
    if (strcmp(kind, "yields") == 0) sched_yield();
    seconds();
  }
  assert(seconds() - begin < 1);
}

/// It fails natively, since the entry has not expired.
static void stale_entry(const char* kind) {
  const double expiry = seconds() + 30;
  work(kind);
  assert(seconds() >= expiry);
}

static void* add_until_flag(void* unused) {
  while (!flag) add_locked();
  return unused;
}

static void busy_until_timer(const char* microseconds) {
  const pthread_t worker = start(add_until_flag, 0);
  usleep((unsigned)atoi(microseconds));
  store(&flag, 1);
  pthread_join(worker, NULL);
}

static void exit_while_busy(const char* unused) { (void)unused, pthread_detach(start(add_until_flag, 0)); }

static void compute(const char* iterations) {
  for (long left = atol(iterations); left > 0; --left) sink = sink * 3 + 1;
}

/// The instruction that polls here also tests the flag that would cancel a computation.
static void cancellable(const char* iterations) {
  const pthread_t setter = start(set_flag_after, 1);
  while (!load(&flag)) continue;
  pthread_join(setter, NULL);
  const double begin = seconds();
  for (long left = atol(iterations); left > 0 && !load(&other_flag); --left) sink = sink * 3 + 1;
  assert(seconds() - begin < 10);
}

// Sleep.

static void sleep_for_ever(const char* unused) {
  (void)unused, pthread_join(start(set_flag_after, 0), NULL);
  for (int tries = 0; tries < 40; ++tries) usleep(1000);
  for (; !other_flag; ++count) usleep(100000);  // endless sleep
}

static void poll_slow_task(const char* unused) {
  (void)unused, pthread_detach(start(set_flag_after, 3600));
  while (!flag) usleep(100000);
}

// Waits that call nothing, or nothing that is a switch point.

static void wait_for(const char* shape, atomic_int* word, int value) {
  if (strcmp(shape, "bare") == 0) {
    while (*word != value) continue;  // bare wait
  } else if (strcmp(shape, "pause") == 0) {
    while (*word != value) __builtin_ia32_pause();
  } else if (strcmp(shape, "counter") == 0) {
    while (*word != value) ++sink;  // counter wait
  } else if (strcmp(shape, "limit") == 0) {
    for (long tries = 0; *word != value; ++tries) assert(tries < 100000000000);
  } else if (strcmp(shape, "back_off") == 0) {
    for (int delay = 1; *word != value; delay = delay < 64 ? 2 * delay : delay) {
      for (int left = delay; left > 0; --left) __builtin_ia32_pause();
    }
  } else if (strcmp(shape, "words") == 0) {
    while (!other_flag && *word != value) continue;
  } else if (strcmp(shape, "locked") == 0) {
    while (load_locked(word) != value) continue;  // locked wait
  } else if (strcmp(shape, "call") == 0) {
    while (load(word) != value) continue;
  } else {
    assert(strcmp(shape, "swap") == 0);
    for (int seen = value; !atomic_compare_exchange_weak(word, &seen, value); seen = value) continue;
  }
}

static const char* players_shape;

static void* play(void* player) {
  for (int round = 0; round < 5; ++round) {
    wait_for(players_shape, &turn, (int)(long)player);
    assert(count++ % 2 == (long)player);
    store(&turn, !player);
  }
  return NULL;
}

static void take_turns(const char* shape) {
  players_shape = shape;
  const pthread_t second = start(play, 1);
  play(NULL);
  pthread_join(second, NULL);
}

static void wait_for_sleeper(const char* shape) {
  const double begin = seconds();
  const pthread_t setter = start(set_flag_after, 60);
  wait_for(shape, &flag, 1);
  pthread_join(setter, NULL);
  assert(seconds() - begin >= 60);
}

static void on_alarm(int signal) { store(&flag, signal == SIGALRM); }

static void wait_for_handler(const char* shape) {
  signal(SIGALRM, on_alarm);
  alarm(5);
  wait_for(shape, &flag, 1);
}

static void wait_in_vain(const char* shape) {
  const pthread_t setter = start(set_flag_after, 0);
  wait_for(shape, &flag, 2);
  pthread_join(setter, NULL);
}

static void* loop_for_ever(void* unused) {
  for (;;) continue;  // empty loop
  return unused;
}

/// The only instruction of this loop that can be a switch point changes memory.
static void* count_for_ever(void* unused) {
  for (;;) __asm__ volatile("incq %0" : "+m"(count));
  return unused;
}

static void exit_while_counting(const char* unused) {
  (void)unused, pthread_detach(start(count_for_ever, 0));
  sleep(1);
}

static void empty_loop(const char* ending) {
  const pthread_t thread = start(loop_for_ever, 0);
  if (strcmp(ending, "join") == 0) pthread_join(thread, NULL);
  sleep(1);
}

static void* publish_early(void* unused) {
  add_locked();
  store(&flag, 1);
  add_locked();
  return unused;
}

static void flag_too_early(const char* shape) {
  const pthread_t writer = start(publish_early, 0);
  wait_for(shape, &flag, 1);
  pthread_mutex_lock(&mutex);
  assert(count == 2);
  pthread_mutex_unlock(&mutex);
  pthread_join(writer, NULL);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(const char*);
  } modes[] = {{"work", work},
               {"stale_entry", stale_entry},
               {"busy_until_timer", busy_until_timer},
               {"exit_while_busy", exit_while_busy},
               {"compute", compute},
               {"cancellable", cancellable},
               {"sleep_for_ever", sleep_for_ever},
               {"poll_slow_task", poll_slow_task},
               {"take_turns", take_turns},
               {"wait_for_sleeper", wait_for_sleeper},
               {"wait_for_handler", wait_for_handler},
               {"wait_in_vain", wait_in_vain},
               {"empty_loop", empty_loop},
               {"exit_while_counting", exit_while_counting},
               {"flag_too_early", flag_too_early}};
  for (size_t index = 0; argc > 1 && index < sizeof modes / sizeof *modes; ++index) {
    if (strcmp(argv[1], modes[index].name) != 0) continue;
    modes[index].run(argc > 2 ? argv[2] : "");
    return 0;
  }
  return 2;
}

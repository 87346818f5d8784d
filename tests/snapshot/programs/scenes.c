// scenes NAME [DESCRIPTOR]: small programs for the tests of snapshots. With a descriptor, they count their
// set-ups in its file, in a way that reweave does not see.
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kFixtureBytes = 16 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int total;
static char* fixture;
static int* volatile set_ups;

static int exchange(int value) {
  pthread_mutex_lock(&mutex);
  const int old = total;
  if (value >= 0) total = value;
  pthread_mutex_unlock(&mutex);
  return old;
}

static void* add(void* unused) {
  exchange(exchange(-1) + 1);
  return unused;
}

static void* use_fixture(void* unused) {
  for (int turn = 0; turn < 6; ++turn) exchange(-1);
  if (exchange(-1) == 0) ++fixture[kFixtureBytes / 2];
  return unused;
}

static void do_nothing(void) {}

/// As with a library that is linked statically, thousands of steps at one place surround the few that matter.
static void* add_amid_other_work(void* unused) {
  static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  for (int turn = 0; turn < 4000; ++turn) {
    pthread_rwlock_wrlock(&lock);
    pthread_rwlock_unlock(&lock);
    if (turn == 2000) add(NULL);
  }
  return unused;
}

static pthread_t start(void* (*routine)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, NULL);
  return thread;
}

static void add_twice(void) {
  const pthread_t other = start(add);
  add(NULL);
  pthread_join(other, NULL);
}

/// This runs before the program is stopped, so this memory is shared by all its runs.
static void map_counter(int count, char** words) {
  if (count < 3) return;
  set_ups = mmap(NULL, sizeof *set_ups, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(words[2]), 0);
}

__attribute__((used, section(".preinit_array"))) static void (*const kEarly)(int, char**) = map_counter;

static void build_fixture(void) {
  if (set_ups != NULL) ++*set_ups;
  fixture = mmap(NULL, kFixtureBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(fixture, 1, kFixtureBytes);
}

/// No restore can take the count of page faults back, and in a new process it is small.
static int has_made_many_runs(void) {
  struct rusage usage;
  for (int page = 0; page < 64; ++page)
    *(char*)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt > 1200;
}

int main(int count, char** words) {
  const char* scene = count > 1 ? words[1] : "";
  if (strncmp(scene, "fixture", strlen("fixture")) == 0) build_fixture();
  if (strcmp(scene, "fixture_with_pipe") == 0) {
    int ends[2];
    char bytes[2];
    assert(pipe(ends) == 0);
    add_twice();
    assert(write(ends[1], "ab", 2) == 2 && read(ends[0], bytes, 1) == 1 && bytes[0] == 'a');
  } else if (strcmp(scene, "fixture_unmapped_early") == 0) {
    const pthread_t other = start(use_fixture);
    for (int turn = 0; turn < 5; ++turn) exchange(-1);
    const pthread_t last = start(add);
    munmap(fixture, kFixtureBytes);
    pthread_join(last, NULL);
    pthread_join(other, NULL);
  } else if (strcmp(scene, "drowned") == 0) {
    const pthread_t first = start(add_amid_other_work), second = start(add_amid_other_work);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(total == 2);
  } else {
    add_twice();
  }
  if (strcmp(scene, "fixture") == 0) assert(fixture[0]++ == 1 && munmap(fixture, kFixtureBytes) == 0);
  if (strcmp(scene, "fixture_with_bug") == 0) assert(total == 2);
  if (strcmp(scene, "fixture_with_limit") == 0) {
    struct rlimit files;
    assert(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur != 1001);
    files.rlim_cur = 1001;
    assert(setrlimit(RLIMIT_NOFILE, &files) == 0);
  }
  if (strcmp(scene, "no_child") == 0) {
    char children = 0;
    assert(read(open("/proc/thread-self/children", O_RDONLY), &children, 1) <= 0);
  }
  if (strcmp(scene, "uuid") == 0) {
    char text[40] = "";
    assert(read(open("/proc/sys/kernel/random/uuid", O_RDONLY), text, sizeof text) == 37);
    assert(strspn(text, "0123456789abcdef-") == 36 && text[14] == '4' && strchr("89ab", text[19]) != NULL);
    for (int turn = 0; turn < text[0] + text[35]; ++turn) exchange(-1);
  }
  if (strcmp(scene, "finished_once") == 0) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (int turn = 0; turn < 1000; ++turn) pthread_once(&once, do_nothing);
  }
  if (strcmp(scene, "child") == 0) {
    if (fork() == 0) _exit(0);
    assert(wait(NULL) > 0);
  }
  if (strcmp(scene, "fails_when_restored") == 0) assert(!has_made_many_runs());
  if (strcmp(scene, "differs_when_restored") == 0 && has_made_many_runs()) exchange(-1);
  return 0;
}

// Bugs that need what format version 2 has added. The argument names one.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static atomic_int first, second;

static void* add(void* unused) {
  first = first + 1;
  return unused;
}

static void* publish(void* unused) {
  atomic_store_explicit(&first, 1, memory_order_relaxed);
  atomic_store_explicit(&second, 1, memory_order_relaxed);
  return unused;
}

int main(int count, char** arguments) {
  const char* const bug = count > 1 ? arguments[1] : "";
  pthread_t thread;
  pthread_create(&thread, NULL, strcmp(bug, "stale") == 0 ? publish : add, NULL);
  if (strcmp(bug, "locked") == 0) {
    add(NULL);
    pthread_join(thread, NULL);
    assert(first == 2);
  } else if (strcmp(bug, "stale") == 0) {
    if (atomic_load_explicit(&second, memory_order_relaxed))
      assert(atomic_load_explicit(&first, memory_order_relaxed));
  } else if (strcmp(bug, "late") == 0) {
    usleep(10000);
    assert(first == 1);
  } else if (strcmp(bug, "second") == 0) {
    const time_t before = time(NULL);
    usleep(1000);
    assert(time(NULL) == before);
  }
  return 0;
}

// Two threads share `data`, and use a library without hooks. The first argument says how. The second thread
// sleeps first, so that it comes later without coming after.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "tests/memory/programs/plain_library.h"

int data, flag, other_flag, lock;
int count = 2, own_count = 1;
static const char* mode;

static int is(const char* name) { return strcmp(mode, name) == 0; }
static void nothing(void) {}

static void* first(void* unused) {
  if (is("stale_value") || is("fresh_value")) {
    __atomic_store_n(&data, 1, __ATOMIC_RELAXED);
    is("fresh_value") ? raise_flag(&flag) : __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
    return unused;
  }
  if (is("lock")) take_lock(&lock);
  if (is("flag_too_early")) raise_flag(&flag);
  data = 1;
  if (is("lock")) drop_lock(&lock);
  if (is("flag") || is("polled_flag") || is("flag_read_with_hooks") || is("other_flag")) raise_flag(&flag);
  if (is("flag_raised_with_hooks")) __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
  if (is("count") || is("own_count")) count_down(&count);
  if (is("plain_count")) count_call();
  if (is("callback")) call_back(nothing);
  return unused;
}

static void second(void) {
  if (is("stale_value") || is("fresh_value")) {
    __atomic_load_n(&other_flag, __ATOMIC_RELAXED);  // A switch point.
    const int has_come = is("fresh_value") ? __atomic_load_n(&flag, __ATOMIC_ACQUIRE) : is_raised(&flag);
    assert(!has_come || __atomic_load_n(&data, __ATOMIC_RELAXED) == 1);
    return;
  }
  if (is("polled_flag")) {
    while (!is_raised(&flag)) sched_yield();
  }
  sleep(10);
  if (is("plain_count")) count_call();
  if (is("lock")) take_lock(&lock);
  if (is("flag") || is("flag_raised_with_hooks") || is("flag_too_early")) assert(is_raised(&flag));
  if (is("flag_read_with_hooks")) assert(__atomic_load_n(&flag, __ATOMIC_ACQUIRE));
  if (is("other_flag")) assert(!is_raised(&other_flag));
  if (is("count")) assert(__atomic_sub_fetch(&count, 1, __ATOMIC_ACQ_REL) == 0);
  if (is("own_count") || is("callback")) assert(__atomic_sub_fetch(&own_count, 1, __ATOMIC_ACQ_REL) == 0);
  if (is("changed_unseen")) {
    __atomic_load_n(&other_flag, __ATOMIC_ACQUIRE);
    raise_flag(&other_flag);
    __atomic_load_n(&other_flag, __ATOMIC_ACQUIRE);
  }
  data = 2;
}

int main(int argument_count, char** arguments) {
  mode = arguments[argument_count - 1];
  pthread_t thread;
  pthread_create(&thread, NULL, first, NULL);
  second();
  return pthread_join(thread, NULL);
}

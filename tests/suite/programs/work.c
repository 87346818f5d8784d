#include "work.h"

#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_MUTEX_INITIALIZER;

struct Counter {
  int total;
  int racy;
};

static void* add(void* argument) {
  struct Counter* counter = argument;
  pthread_mutex_lock(&first);
  const int seen = counter->total;
  if (counter->racy) {
    pthread_mutex_unlock(&first);
    pthread_mutex_lock(&first);
  }
  counter->total = seen + 1;
  pthread_mutex_unlock(&first);
  return NULL;
}

int sum(int racy) {
  struct Counter counter = {0, racy};
  pthread_t threads[2];
  for (int index = 0; index < 2; ++index) pthread_create(&threads[index], NULL, add, &counter);
  for (int index = 0; index < 2; ++index) pthread_join(threads[index], NULL);
  return counter.total;
}

static void* lock_both(void* outer) {
  pthread_mutex_t* inner = outer == &first ? &second : &first;
  pthread_mutex_lock(outer);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
  return NULL;
}

void lock_both_ways(void) {
  pthread_t other;
  pthread_create(&other, NULL, lock_both, &first);
  lock_both(&second);
  pthread_join(other, NULL);
}

static void* store(void* target) {
  *(volatile int*)target = 1;  // crash
  return NULL;
}

void crash_in_thread(void) {
  pthread_t other;
  pthread_create(&other, NULL, store, NULL);
  pthread_join(other, NULL);
}

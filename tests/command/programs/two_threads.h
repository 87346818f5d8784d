// Two threads that add to one total, rightly or with a lost update.
#pragma once

// NOLINTBEGIN(modernize-*): C programs include this too.
#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int total;

static inline void* add_safely(void* unused) {
  pthread_mutex_lock(&mutex);
  ++total;
  pthread_mutex_unlock(&mutex);
  return unused;
}

static inline void* add_in_two_steps(void* unused) {
  pthread_mutex_lock(&mutex);
  const int seen = total;
  pthread_mutex_unlock(&mutex);
  pthread_mutex_lock(&mutex);
  total = seen + 1;
  pthread_mutex_unlock(&mutex);
  return unused;
}

/// Runs `body` on two threads, which get `first` and `second`.
static inline void run_pair(void* (*body)(void*), void* first, void* second) {
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, body, first);
  pthread_create(&threads[1], NULL, body, second);
  pthread_join(threads[0], NULL);
  pthread_join(threads[1], NULL);
}

static inline int add_twice(void* (*add)(void*)) {
  run_pair(add, NULL, NULL);
  return total;
}
// NOLINTEND(modernize-*)

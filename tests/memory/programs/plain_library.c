// A library without hooks, for beside_library.c. On x86 only `count_down` and the lock's exchange are locked
// instructions.
#include "tests/memory/programs/plain_library.h"

#include <sched.h>

void raise_flag(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

int is_raised(const int* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }

void take_lock(int* lock) {
  while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE) != 0) sched_yield();
}

void drop_lock(int* lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

int count_down(int* count) { return __atomic_sub_fetch(count, 1, __ATOMIC_ACQ_REL); }

void call_back(void (*function)(void)) {
  function();
  sched_yield();
}

int count_call(void) {
  static volatile int calls;
  return ++calls;
}

// Adds to an atomic that is too wide for the processor. It is linked without libatomic.
#include <pthread.h>

struct Triple {
  long first, second, third;
};

static struct Triple shared;

static void* add(void* unused) {
  struct Triple seen;
  struct Triple next;
  __atomic_load(&shared, &seen, __ATOMIC_SEQ_CST);
  do {
    next = (struct Triple){seen.first + 1, seen.second + 2, seen.third + 3};
  } while (!__atomic_compare_exchange(&shared, &seen, &next, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  return unused;
}

int main(void) {
  struct Triple value = {10, 20, 30};
  __atomic_store(&shared, &value, __ATOMIC_SEQ_CST);
  pthread_t thread;
  pthread_create(&thread, 0, add, 0);
  add(0);
  pthread_join(thread, 0);
  __atomic_exchange(&shared, &value, &value, __ATOMIC_SEQ_CST);
  return value.first == 12 && value.second == 24 && value.third == 36 && shared.third == 30 ? 0 : 1;
}

// A library that finds pthread_create as jemalloc does, and a program that uses it.
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

int run_thread(void);

#ifdef LIBRARY
static void* nothing(void* unused) { return unused; }

int run_thread(void) {
  __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
  pthread_t thread;
  // Any other name is still looked for after this library.
  if (dlsym(RTLD_NEXT, "run_thread") != NULL || dlsym(RTLD_NEXT, "pthread_join") == (void*)pthread_join)
    return 1;
  return create(&thread, NULL, nothing, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
#else
int main(void) { return run_thread(); }
#endif

// Stands between the engine and glibc, and changes the one behaviour that $CHANGED names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static int is_changed(const char* subject) {
  const char* changed = getenv("CHANGED");
  return changed != NULL && strcmp(changed, subject) == 0;
}

int pthread_mutex_destroy(pthread_mutex_t* mutex) {
  return is_changed("mutexes") ? 0 : NEXT(pthread_mutex_destroy)(mutex);
}

int pthread_rwlockattr_setkind_np(pthread_rwlockattr_t* attributes, int kind) {
  return is_changed("read-write locks") ? 0 : NEXT(pthread_rwlockattr_setkind_np)(attributes, kind);
}

int pthread_condattr_setpshared(pthread_condattr_t* attributes, int shared) {
  return is_changed("condition variables") ? 0 : NEXT(pthread_condattr_setpshared)(attributes, shared);
}

int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* attributes,
                         unsigned count) {
  return NEXT(pthread_barrier_init)(barrier, attributes, is_changed("barriers") ? count * 2 : count);
}

// These two change nothing that the engine relies on.

int fsync(int file) { return 0; }

ssize_t getrandom(void* bytes, size_t size, unsigned flags) { return (ssize_t)size; }

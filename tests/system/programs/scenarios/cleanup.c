// In C, a clean-up handler is reached by a long jump rather than by a destructor.
#include <pthread.h>

void exit_with_c_cleanup(void (*cleanup)(void*)) {
  pthread_cleanup_push(cleanup, 0);
  pthread_exit((void*)42);
  pthread_cleanup_pop(0);
}

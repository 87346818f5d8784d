// Notifies a condition variable that it has destroyed. Only a flag of glibc's, which has moved, shows that.
#include <pthread.h>

int main(void) {
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_cond_signal(&condition);
  pthread_cond_destroy(&condition);
  return pthread_cond_signal(&condition);
}

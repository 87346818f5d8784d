// Starts a thread, and then its argument as a child, whose status it ignores.
#include <pthread.h>
#include <stdlib.h>

static void* do_nothing(void* unused) { return unused; }

int main(int count, char** arguments) {
  pthread_t thread;
  pthread_create(&thread, NULL, do_nothing, NULL);
  pthread_join(thread, NULL);
  return count > 1 && system(arguments[1]) >= 0 ? 0 : 1;
}

// Prints random values that glibc draws without calling an interposer, and fails for one in four.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned drawn;

static void* draw(void* unused) {
  drawn = arc4random();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, draw, NULL);
  pthread_join(thread, NULL);
  printf("%u %u\n", drawn, arc4random());
  return drawn % 4 == 0 ? 1 : 0;
}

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

/// Fails with the name of a temporary file.
static int print_name(void) {
  char name[] = "XXXXXX";
  if (chdir(getenv("TMPDIR")) == 0 && mkstemp(name) >= 0) puts(name);
  return 1;
}

int main(int count, char** arguments) {
  if (count > 1) return print_name();
  pthread_t thread;
  pthread_create(&thread, NULL, draw, NULL);
  pthread_join(thread, NULL);
  printf("%u %u\n", drawn, arc4random());
  return drawn % 4 == 0 ? 1 : 0;
}

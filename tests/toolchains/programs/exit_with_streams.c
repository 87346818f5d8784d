// Exits while another thread uses a stream. With the argument "read", that thread never lets go of it.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void* write_lines(void* file) {
  while (fputs("line\n", file) >= 0 && fflush(file) == 0) {
    flockfile(file);
    usleep(100);
    funlockfile(file);
    usleep(100);
  }
  return NULL;
}

static void* read_byte(void* file) { return fgetc(file) == EOF ? NULL : file; }

int main(int count, char** arguments) {
  int ends[2];
  if (count < 2 || pipe(ends) != 0) return 2;
  const int reads = strcmp(arguments[1], "read") == 0;
  pthread_t thread;
  pthread_create(&thread, NULL, reads ? read_byte : write_lines, reads ? fdopen(ends[0], "r") : tmpfile());
  usleep(reads ? 1000000 : 450);
  return 0;
}

// Two threads that conflict only through state of the kernel or of libc. Each can fail on a real machine.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "two_threads.h"

static int file;
static struct timespec stamps[2];

static void* change_folder(void* second) {
  const char* const wanted = second ? "/usr" : "/etc";
  char found[16] = "";
  assert(chdir(wanted) == 0 && strcmp(getcwd(found, sizeof found), wanted) == 0);
  return NULL;
}

static void* take_stamp(void* second) {
  clock_gettime(CLOCK_MONOTONIC, &stamps[second != NULL]);
  return NULL;
}

static void* seek_and_read(void* second) {
  char letter = 0;
  lseek(file, second != NULL, SEEK_SET);
  assert(read(file, &letter, 1) == 1 && letter == (second ? 'b' : 'a'));
  return NULL;
}

static void* split_words(void* second) {
  char text[] = {'a', ' ', second ? '2' : '1', 0};
  strtok(text, " ");
  assert(strtok(NULL, " ") == &text[2]);
  return NULL;
}

int main(int count, char** words) {
  const char* const mode = words[count - 1];
  if (strcmp(mode, "seek") == 0) {
    file = fileno(tmpfile());
    dprintf(file, "ab");
  }
  run_pair(strcmp(mode, "folder") == 0  ? change_folder
           : strcmp(mode, "stamp") == 0 ? take_stamp
           : strcmp(mode, "seek") == 0  ? seek_and_read
           : strcmp(mode, "words") == 0 ? split_words
                                        : add_safely,
           NULL, &file);
  return stamps[0].tv_nsec > stamps[1].tv_nsec;
}

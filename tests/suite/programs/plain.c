// A test without a framework. Its first argument says what it does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "work.h"

/// Fails if another process holds the file at the same time.
static int hold_file(const char* path) {
  const int file = open(path, O_CREAT | O_EXCL | O_WRONLY, 0600);
  if (file < 0) return 1;
  for (volatile int turn = 0; turn < 3000000; ++turn) {
  }
  close(file);
  return unlink(path) != 0;
}

/// A date that has been seen stays, and a write does not take it back.
static int keeps_its_date(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s/dated", getenv("TMPDIR"));
  const int file = open(path, O_CREAT | O_WRONLY, 0600);
  struct stat dates[3];
  if (fstat(file, &dates[0]) != 0 || stat(path, &dates[1]) != 0) return 0;
  if (write(file, "x", 1) != 1 || fstat(file, &dates[2]) != 0) return 0;
  long long times[3];
  for (int look = 0; look < 3; ++look)
    times[look] = (dates[look].st_mtim.tv_sec * 1000000000LL) + dates[look].st_mtim.tv_nsec;
  return times[0] == times[1] && times[1] <= times[2];
}

/// Leaves a mark on each run, and fails once there are `most`.
static int fill_up(long most) {
  FILE* marks = fopen("marks", "a");
  fputc('x', marks);
  const long count = ftell(marks);
  fclose(marks);
  return count > most;
}

static int is_under_reweave(void) {
  char line[512];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) found |= strstr(line, "libreweave") != NULL;
  fclose(maps);
  return found;
}

static int is_born_when_written(void) {
  struct statx status;
  if (chdir(getenv("TMPDIR")) != 0 || write(open("new", O_CREAT | O_WRONLY, 0600), "x", 1) != 1) return 0;
  statx(AT_FDCWD, "new", 0, STATX_BTIME | STATX_CTIME, &status);
  return status.stx_ctime.tv_sec - status.stx_btime.tv_sec < 60;
}

/// The variable stands in for what uninitialised memory happens to hold.
static void* initialise(void* word) {
  *(volatile int*)word = getenv("SAMPLE") != NULL;
  __atomic_exchange_n((int*)word, 1, __ATOMIC_SEQ_CST);
  return NULL;
}

static int initialise_in_thread(void) {
  int word = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, initialise, &word);
  return pthread_join(thread, NULL);
}

int main(int count, char** words) {
  if (count < 2) return 64;
  const char* mode = words[1];
  const int total = sum(strcmp(mode, "racy") == 0 || strcmp(mode, "print") == 0);
  if (strcmp(mode, "exit") == 0) return atoi(words[2]);
  if (strcmp(mode, "print") == 0) return printf("total %d\n", total) < 0;
  if (strcmp(mode, "hold") == 0) return hold_file(words[2]);
  if (strcmp(mode, "date") == 0) return !keeps_its_date();
  if (strcmp(mode, "fill") == 0) return fill_up(atol(words[2]));
  if (strcmp(mode, "birth") == 0) return !is_born_when_written();
  if (strcmp(mode, "initialise") == 0) return initialise_in_thread();
  if (strcmp(mode, "needs") == 0) return access(words[2], F_OK) != 0;
  if (strcmp(mode, "only_native") == 0) return is_under_reweave();
  if (strcmp(mode, "variable") == 0 && (getenv("SAMPLE") == NULL || strcmp(getenv("SAMPLE"), words[2]) != 0))
    return 5;
  if (strcmp(mode, "variable") == 0) return sum(1) != 2;
  return total != 2 || count != 2;
}

// What the scenes of `family` share. Each scene is a function that is named on the command line.
#pragma once

// NOLINTBEGIN(modernize-*): this is C.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct Scene {
  const char* name;
  void (*play)(void);
};

#define SCENE(name) {#name, name}

/// Each list ends with a null name.
extern const struct Scene kFaithfulScenes[];
extern const struct Scene kSupportingScenes[];
extern const struct Scene kVerdictScenes[];

/// This program's path, and the words after the scene's name.
extern char* self_path;
extern char** words;

/// Forks a child that runs the statements, and exits with 0.
#define IN_CHILD(...)            \
  ({                             \
    const pid_t forked = fork(); \
    assert(forked >= 0);         \
    if (forked == 0) {           \
      __VA_ARGS__;               \
      _exit(0);                  \
    }                            \
    forked;                      \
  })

static inline int status_of(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) != child) assert(errno == EINTR);
  return status;
}

static inline void* shared_page(void) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static inline void init_shared_mutex(pthread_mutex_t* mutex, int robustness) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutex_init(mutex, &attributes);
}

static inline void put(int fd, char byte) { assert(write(fd, &byte, 1) == 1); }

/// -1 at the end of the file.
static inline int get(int fd) {
  char byte = 0;
  return TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1 ? byte : -1;
}

/// Executes this program, to play another scene.
static inline void play_anew(const char* scene, const char* word) {
  execl(self_path, self_path, scene, word, NULL);
  abort();
}

static inline pthread_t start(void* (*routine)(void*), void* argument) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, routine, argument) == 0);
  return thread;
}

static inline int open_temporary(const char* name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR"), name);
  return open(path, O_RDWR | O_CREAT, 0600);
}
// NOLINTEND(modernize-*)

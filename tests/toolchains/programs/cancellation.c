// Cancels threads in calls that reach the engine only as traps. Build it with -D_FORTIFY_SOURCE=2.
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int ends[2];
static volatile size_t size = 8;
static int has_passed_other_call;

static void* await_signal(void* unused) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  for (int number = 0; sigwait(&signals, &number) == 0;) {
  }
  return unused;
}

/// With a size that the compiler does not know, this is __read_chk.
static void* read_pipe(void* unused) {
  char bytes[8];
  while (read(ends[0], bytes, size) > 0) {
  }
  return unused;
}

static void* cancel_itself(void* unused) {
  pthread_cancel(pthread_self());
  has_passed_other_call = getppid() > 0 && lseek(ends[0], 0, SEEK_CUR) < 0;
  return read_pipe(unused);
}

int main(void) {
  if (pipe(ends) != 0) return 2;
  void* (*const routines[])(void*) = {await_signal, read_pipe, cancel_itself};
  for (int index = 0; index < 3; ++index) {
    pthread_t thread;
    void* result = NULL;
    pthread_create(&thread, NULL, routines[index], NULL);
    if (routines[index] != cancel_itself) pthread_cancel(thread);
    pthread_join(thread, &result);
    assert(result == PTHREAD_CANCELED);
  }
  return has_passed_other_call ? 0 : 1;
}

// Scenes with a bug, and scenes that only mean something under reweave.
#include <arpa/inet.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/msg.h>
#include <sys/syscall.h>

#include "family.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

static void take_both(pthread_mutex_t* outer, pthread_mutex_t* inner) {
  pthread_mutex_lock(outer);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
}

static void* backwards(void* unused) {
  take_both(&second, &first);
  return unused;
}

static void lock_order(void) {
  const pthread_t other = start(backwards, NULL);
  take_both(&first, &second);
  pthread_join(other, NULL);
}

static void deadlock_in_child(void) { assert(status_of(IN_CHILD(lock_order())) == 0); }

static void deadlock_behind_shell(void) {
  char line[4096];
  snprintf(line, sizeof line, "true; %s lock_order; true", self_path);
  assert(system(line) == 0);
}

static void cycle_across(void) {
  pthread_mutex_t* shared = shared_page();
  init_shared_mutex(shared, PTHREAD_MUTEX_STALLED);
  const pid_t child = IN_CHILD(pthread_mutex_lock(shared); pthread_mutex_unlock(shared));
  pthread_mutex_lock(shared);
  status_of(child);
}

static void private_futex(void) {
  unsigned* word = shared_page();
  const pid_t child = IN_CHILD(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, NULL));
  __atomic_store_n(word, 1, __ATOMIC_RELEASE);
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
  status_of(child);
}

static void use_freed_memory(void) {
  char* volatile block = malloc(1);
  free(block);
  *block = 1;
}

static void sanitizer_ends_child(void) { assert(status_of(IN_CHILD(use_freed_memory())) != 0); }

static void* log_line(void* unused) {
  pthread_mutex_lock(&first);
  pthread_mutex_unlock(&first);
  return unused;
}

static void held_at_fork(void) {
  const pthread_t logger = start(log_line, NULL);
  const pid_t child = fork();
  if (child == 0) _exit(log_line(NULL) != NULL);
  status_of(child);
  pthread_join(logger, NULL);
}

static int total;

static void* add_one(void* unused) {
  pthread_mutex_lock(&first);
  const int seen = total;
  pthread_mutex_unlock(&first);
  pthread_mutex_lock(&first);
  total = seen + 1;
  pthread_mutex_unlock(&first);
  return unused;
}

static void lost_update(void) {
  const pthread_t other = start(add_one, NULL);
  add_one(NULL);
  pthread_join(other, NULL);
  assert(total == 2);
}

static void crash_in_child(void) { exit(status_of(IN_CHILD(lost_update())) != 0); }

static void crash_after_exec(void) { exit(status_of(IN_CHILD(play_anew("lost_update", NULL))) != 0); }

static void* set_total(void* unused) {
  total = 1;
  return unused;
}

static void race_in_child(void) {
  status_of(
      IN_CHILD(const pthread_t other = start(set_total, NULL); set_total(NULL); pthread_join(other, NULL)));
}

static void* set_total_and_tell(void* fd) {
  set_total(NULL);
  put(*(int*)fd, 'x');
  return NULL;
}

static void order_through_child(void) {
  int there[2], back[2];
  assert(pipe(there) == 0 && pipe(back) == 0);
  const pthread_t other = start(set_total_and_tell, &there[1]);
  IN_CHILD(put(back[1], (char)get(there[0])));
  assert(get(back[0]) == 'x' && total == 1);
  pthread_join(other, NULL);
}

static void slow_child(void) {
  const time_t before = time(NULL);
  assert(system("sleep 3600") == 0 && time(NULL) - before >= 3600);
}

static void print_ids(void) {
  printf("%d %d\n", getpid(), IN_CHILD());
  exit(1);
}

/// Leaves a daemon behind that holds the named pipe WORD open, and with a second word never ends itself.
static void leave_daemon(void) {
  int ends[2];
  assert(pipe(ends) == 0);
  IN_CHILD(setsid();
           IN_CHILD(const int held = open(words[0], O_WRONLY); put(held, 'x'); put(ends[1], 'x'); pause()));
  get(ends[0]);
  if (words[1] != NULL) get(open("/dev/ptmx", O_RDWR | O_NOCTTY));
}

static void signal_stranger(void) {
  status_of(IN_CHILD());
  assert((kill(atoi(words[0]), SIGTERM) == 0) == (words[1] != NULL));
}

static void run_command(void) { assert(system(words[0]) == 0); }

/// Serves one connection from the command WORD, which is given the port.
static void serve_command(void) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  assert(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
  getsockname(listener, &address, &(socklen_t){sizeof address});
  const pid_t server = IN_CHILD(const int fd = accept(listener, NULL, NULL); put(fd, (char)get(fd)));
  char line[4096];
  snprintf(line, sizeof line, "%s %d", words[0], ntohs(address.sin_port));
  assert(system(line) == 0 && status_of(server) == 0);
}

static void call_port(void) {
  const struct sockaddr_in address = {AF_INET, htons(atoi(words[0])), {htonl(INADDR_LOOPBACK)}};
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  assert(connect(fd, &address, sizeof address) == 0);
  put(fd, 'x');
  assert(get(fd) == 'x');
}

/// Has a child, and then waits for another program to post the semaphore that is the file WORD.
static void await_foreign_semaphore(void) {
  status_of(IN_CHILD());
  sem_t* semaphore = mmap(NULL, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, open(words[0], O_RDWR), 0);
  sem_post(semaphore + 1);
  sem_wait(semaphore);
}

/// The same for the System V queue WORD.
static void await_foreign_message(void) {
  status_of(IN_CHILD());
  long message = 0;
  msgrcv(atoi(words[0]), &message, 0, 0, 0);
}

static void* flag_around_lock(void* flags) {
  ((int*)flags)[0] = 1;
  pthread_mutex_lock(&first);
  ((int*)flags)[1] = 1;
  pthread_mutex_unlock(&first);
  return NULL;
}

/// Fails if the child's thread has started, and has not got its lock when the child exits. WORD says whether
/// it is "blocked" by then, or still "runnable".
static void thread_cut_off(void) {
  const int blocks = strcmp(words[0], "blocked") == 0;
  int* flags = shared_page();
  status_of(IN_CHILD(start(flag_around_lock, flags); pthread_mutex_lock(blocks ? &first : &second);
                     flags[2] = flags[0]));
  assert(flags[2] == flags[1] || !flags[2]);
}

static void spin_in_child(void) { status_of(IN_CHILD(for (volatile unsigned long count = 0;; ++count){})); }

const struct Scene kVerdictScenes[] = {SCENE(lock_order),
                                       SCENE(deadlock_in_child),
                                       SCENE(deadlock_behind_shell),
                                       SCENE(cycle_across),
                                       SCENE(held_at_fork),
                                       SCENE(lost_update),
                                       SCENE(crash_in_child),
                                       SCENE(crash_after_exec),
                                       SCENE(race_in_child),
                                       SCENE(order_through_child),
                                       SCENE(private_futex),
                                       SCENE(sanitizer_ends_child),
                                       SCENE(slow_child),
                                       SCENE(print_ids),
                                       SCENE(leave_daemon),
                                       SCENE(signal_stranger),
                                       SCENE(run_command),
                                       SCENE(serve_command),
                                       SCENE(call_port),
                                       SCENE(spin_in_child),
                                       SCENE(thread_cut_off),
                                       SCENE(await_foreign_semaphore),
                                       SCENE(await_foreign_message),
                                       {NULL, NULL}};

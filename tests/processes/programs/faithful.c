// Scenes that assert what Linux does, and so pass natively and under every schedule.
#include <arpa/inet.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "family.h"

static void statuses(void) {
  const pid_t parent = getpid();
  const pid_t first =
      IN_CHILD(assert(getppid() == parent && getpid() != parent && gettid() == getpid()); exit(3));
  const pid_t second = IN_CHILD(*(volatile int*)NULL = 1);
  const pid_t third = IN_CHILD(abort());
  assert(status_of(first) == W_EXITCODE(3, 0));
  assert(WTERMSIG(status_of(second)) == SIGSEGV);
  siginfo_t info;
  assert(waitid(P_PID, third, &info, WEXITED | WNOWAIT) == 0 && info.si_pid == third &&
         info.si_status == SIGABRT);
  assert(kill(third, 0) == 0 && wait(NULL) == third && kill(third, 0) == -1);
  assert(wait(NULL) == -1 && errno == ECHILD);
}

static void pipes(void) {
  int kept[2], closed[2];
  assert(pipe(kept) == 0 && pipe2(closed, O_CLOEXEC) == 0);
  const pid_t child = IN_CHILD(dup2(kept[0], 0); close(kept[1]); execlp("cat", "cat", NULL); abort());
  close(closed[1]);
  assert(get(closed[0]) == -1 && waitpid(child, NULL, WNOHANG) == 0);
  close(kept[1]);
  assert(status_of(child) == 0);
}

static void spawning(void) {
  pid_t child = 0;
  char* missing[] = {"/no/such/program", NULL};
  assert(posix_spawn(&child, missing[0], NULL, NULL, missing, environ) == ENOENT);
  assert(system("exit 7") == W_EXITCODE(7, 0));
  volatile int written = 0;
  child = vfork();
  if (child == 0) {
    written = 5;
    _exit(0);
  }
  assert(written == 5 && status_of(child) == 0);
  FILE* shell = popen("echo $PPID | tr -d '\\n'; echo \"[$LD_PRELOAD$REWEAVE_CHILD$ASAN_OPTIONS]\"", "r");
  char line[64], expected[64];
  snprintf(expected, sizeof expected, "%d[]\n", getpid());
  assert(fgets(line, sizeof line, shell) != NULL && strcmp(line, expected) == 0 && pclose(shell) == 0);
}

static void* execute_from_thread(void* id) {
  play_anew("has_id", id);
  return NULL;
}

static void executing(void) {
  static char id[16];
  snprintf(id, sizeof id, "%d", getpid());
  signal(SIGUSR1, SIG_IGN);
  alarm(100);
  start(execute_from_thread, id);
  pause();
}

static sigset_t block(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, NULL);
  return set;
}

static void signals(void) {
  const sigset_t user = block(SIGUSR1), child_signal = block(SIGCHLD);
  const int file = signalfd(-1, &user, 0);
  const pid_t child =
      IN_CHILD(struct signalfd_siginfo got; assert(read(file, &got, sizeof got) > 0 && got.ssi_int == 9);
               kill(getppid(), SIGUSR1); pause());
  assert(sigqueue(child, SIGUSR1, (union sigval){9}) == 0);
  siginfo_t info;
  assert(sigwaitinfo(&user, &info) == SIGUSR1 && info.si_pid == child);
  kill(child, SIGTERM);
  assert(sigwaitinfo(&child_signal, &info) == SIGCHLD && info.si_pid == child && info.si_code == CLD_KILLED);
  assert(status_of(child) == SIGTERM);
  assert(status_of(IN_CHILD(ualarm(1000, 0); pause())) == SIGALRM);
  signal(SIGCHLD, SIG_IGN);
  IN_CHILD();
  assert(wait(NULL) == -1 && errno == ECHILD);
}

static void stopping(void) {
  int ends[2], status = 0;
  assert(pipe(ends) == 0);
  const pid_t child = IN_CHILD(assert(get(ends[0]) == 'x'); pause());
  kill(child, SIGSTOP);
  assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
  put(ends[1], 'x');
  usleep(1000);
  assert(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 0) == 1);
  kill(child, SIGCONT);
  assert(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
  kill(child, SIGKILL);
  assert(status_of(child) == SIGKILL);
}

static void groups(void) {
  int ends[2];
  assert(pipe(ends) == 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t leader = IN_CHILD(assert(setsid() == getpid()); IN_CHILD(put(ends[1], 'x'); pause()); pause());
  const pid_t bystander = IN_CHILD(pause());
  assert(get(ends[0]) == 'x' && getsid(leader) == leader && getpgid(bystander) == getpgrp());
  assert(killpg(leader, SIGTERM) == 0 && status_of(leader) == SIGTERM);
  assert(kill(bystander, SIGUSR1) == 0 && status_of(bystander) == SIGUSR1);
  int status = 0;
  assert(waitpid(-leader, &status, 0) > 0 && status == SIGTERM);
}

struct Shared {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  pthread_barrier_t barrier;
  pthread_rwlock_t lock;
  sem_t done;
  int turn;
  unsigned word;
};

/// Each mapping of the file has an address of its own.
static struct Shared* map_shared_file(void) {
  const int file = open_temporary("shared");
  assert(ftruncate(file, 4096) == 0);
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void take_turn(struct Shared* shared, int turn) {
  pthread_barrier_wait(&shared->barrier);
  pthread_mutex_lock(&shared->mutex);
  while (shared->turn != turn) pthread_cond_wait(&shared->changed, &shared->mutex);
  ++shared->turn;
  pthread_cond_broadcast(&shared->changed);
  pthread_mutex_unlock(&shared->mutex);
  pthread_rwlock_wrlock(&shared->lock);
  pthread_rwlock_unlock(&shared->lock);
}

static void second_turn(void) {
  struct Shared* shared = map_shared_file();
  take_turn(shared, 1);
  while (__atomic_load_n(&shared->word, __ATOMIC_ACQUIRE) == 0)
    syscall(SYS_futex, &shared->word, FUTEX_WAIT, 0, NULL);
  sem_post(&shared->done);
}

static void memory(void) {
  struct Shared* shared = map_shared_file();
  memset(shared, 0, sizeof *shared);
  init_shared_mutex(&shared->mutex, PTHREAD_MUTEX_STALLED);
  pthread_condattr_t condition;
  pthread_condattr_init(&condition);
  pthread_condattr_setpshared(&condition, PTHREAD_PROCESS_SHARED);
  pthread_cond_init(&shared->changed, &condition);
  pthread_barrierattr_t barrier;
  pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &barrier, 2);
  pthread_rwlockattr_t lock;
  pthread_rwlockattr_init(&lock);
  pthread_rwlockattr_setpshared(&lock, PTHREAD_PROCESS_SHARED);
  pthread_rwlock_init(&shared->lock, &lock);
  sem_init(&shared->done, 1, 0);
  const pid_t child = IN_CHILD(play_anew("second_turn", NULL));
  take_turn(shared, 0);
  __atomic_store_n(&shared->word, 1, __ATOMIC_RELEASE);
  syscall(SYS_futex, &shared->word, FUTEX_WAKE, 1);
  assert(sem_wait(&shared->done) == 0 && shared->turn == 2 && status_of(child) == 0);
}

static void dead_owner(void) {
  struct Shared* shared = shared_page();
  init_shared_mutex(&shared->mutex, PTHREAD_MUTEX_ROBUST);
  sem_init(&shared->done, 1, 0);
  const pid_t child =
      IN_CHILD(pthread_mutex_lock(&shared->mutex); sem_post(&shared->done); usleep(1000); raise(SIGKILL));
  sem_wait(&shared->done);
  assert(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD && status_of(child) == SIGKILL);
}

static int lock_byte(int file, int command, off_t byte) {
  return fcntl(file, command, &(struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1});
}

static void file_locks(void) {
  int ends[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const int file = open_temporary("locked");
  const pid_t child =
      IN_CHILD(flock(open_temporary("locked"), LOCK_EX); lock_byte(file, F_SETLK, 0); put(ends[1], 'x');
               get(ends[1]); _exit(lock_byte(file, F_SETLKW, 1) == 0 ? 0 : errno));
  assert(get(ends[0]) == 'x' && flock(file, LOCK_EX | LOCK_NB) == -1 && lock_byte(file, F_SETLK, 0) == -1);
  struct flock holder = {.l_type = F_WRLCK, .l_len = 1};
  assert(fcntl(file, F_GETLK, &holder) == 0 && holder.l_pid == child && lock_byte(file, F_SETLK, 1) == 0);
  put(ends[0], 'x');
  // Whichever of the two would close the circle is refused.
  const int error = lock_byte(file, F_SETLKW, 0) == 0 ? 0 : errno;
  close(file);
  assert(flock(open_temporary("locked"), LOCK_EX) == 0 && error + WEXITSTATUS(status_of(child)) == EDEADLK);
}

static int listen_on_loopback(struct sockaddr_in* address) {
  *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof *address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  assert(bind(listener, address, size) == 0 && listen(listener, 4) == 0 &&
         getsockname(listener, address, &size) == 0);
  return listener;
}

/// Sends `fd` if it is not negative, and otherwise receives one.
static int pass(int socket, int fd) {
  char byte = 0;
  union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
  struct msghdr message = {NULL, 0, &(struct iovec){&byte, 1}, 1, &control, sizeof control, 0};
  assert((fd >= 0 ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0)) == 1);
  memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
  return fd;
}

static void echo_through_epoll(int connection) {
  const int set = epoll_create1(0);
  struct epoll_event event = {EPOLLIN, {0}};
  epoll_ctl(set, EPOLL_CTL_ADD, connection, &event);
  for (int byte = 0; epoll_wait(set, &event, 1, -1) == 1 && (byte = get(connection)) >= 0;)
    put(connection, (char)byte);
}

static void sockets(void) {
  int ends[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t server = IN_CHILD(echo_through_epoll(pass(ends[1], -1)));
  struct sockaddr_in address;
  const int listener = listen_on_loopback(&address);
  const pid_t client =
      IN_CHILD(const int fd = socket(AF_INET, SOCK_STREAM, 0);
               assert(connect(fd, &address, sizeof address) == 0); put(fd, 'x'); assert(get(fd) == 'x'));
  close(pass(ends[0], accept(listener, NULL, NULL)));
  struct ucred peer;
  assert(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
         peer.pid == getpid());
  assert(status_of(client) == 0 && status_of(server) == 0);
}

static void process_files(void) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL);
  const pid_t child =
      IN_CHILD(uint64_t count; assert(read(timer, &count, sizeof count) == sizeof count); _exit(4));
  close(timer);
  const int file = (int)syscall(SYS_pidfd_open, child, 0);
  siginfo_t info;
  assert(poll(&(struct pollfd){file, POLLIN, 0}, 1, -1) == 1);
  assert(waitid(P_PIDFD, file, &info, WEXITED | WNOHANG) == 0 && info.si_pid == child && info.si_status == 4);
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/0", getpid());
  assert(access(path, F_OK) == 0);
}

static void system_v(void) {
  const int queue = msgget(IPC_PRIVATE, 0600), set = semget(IPC_PRIVATE, 1, 0600);
  struct {
    long type;
    char byte;
  } message = {1, 'x'};
  const pid_t child =
      IN_CHILD(semop(set, &(struct sembuf){0, 1, SEM_UNDO}, 1); msgsnd(queue, &message, 1, 0));
  const int is_right = msgrcv(queue, &message, 1, 0, 0) == 1 && semop(set, &(struct sembuf){0, 0, 0}, 1) == 0;
  msgctl(queue, IPC_RMID, NULL);
  semctl(set, 0, IPC_RMID);
  assert(is_right && status_of(child) == 0);
}

static void* fork_and_return(void* unused) {
  const pid_t child = fork();
  if (child != 0) assert(status_of(child) == 0);
  return unused;
}

static void* finish_late(void* fd) {
  usleep(1000);
  put(*(int*)fd, 'x');
  return NULL;
}

static void threads(void) {
  static int ends[2];
  assert(pipe(ends) == 0);
  pthread_join(start(fork_and_return, NULL), NULL);
  const pid_t child = IN_CHILD(start(finish_late, &ends[1]); pthread_exit(NULL));
  assert(get(ends[0]) == 'x' && status_of(child) == 0);
}

/// Under `executing`.
static void has_id(void) {
  assert(getpid() == atoi(words[0]) && gettid() == getpid() && alarm(0) > 0);
  raise(SIGUSR1);
}

const struct Scene kFaithfulScenes[] = {
    SCENE(statuses), SCENE(pipes),         SCENE(spawning), SCENE(executing),  SCENE(signals),
    SCENE(stopping), SCENE(groups),        SCENE(memory),   SCENE(dead_owner), SCENE(file_locks),
    SCENE(sockets),  SCENE(process_files), SCENE(system_v), SCENE(threads),    {NULL, NULL}};

const struct Scene kSupportingScenes[] = {SCENE(has_id), SCENE(second_turn), {NULL, NULL}};

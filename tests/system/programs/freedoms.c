// freedoms MODE [ARGUMENT]: programs that depend on how files, sockets, exit and libc's hidden state
// interleave. Where a mode takes `fixed`, that argument makes it correct.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool fixed;
static size_t size;
static int fds[2];
static char bytes[2][100000];
static struct sockaddr_in address;

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, argument);
  return thread;
}

static void together(void* (*first)(void*), void* (*second)(void*)) {
  const pthread_t other = start(second, (void*)1);
  first(NULL);
  pthread_join(other, NULL);
}

// Files.

static void* publish(void* unused) {
  FILE* file = fopen(fixed ? "draft" : "port", "w");
  assert(write(fileno(file), "8125", 4) == 4);
  fclose(file);
  if (fixed) rename("draft", "port");
  return unused;
}

static void* read_if_there(void* unused) {
  const int fd = open("port", O_RDONLY);
  if (fd >= 0) assert(read(fd, bytes[0], 8) == 4);
  return unused;
}

static void half_written(void) { together(read_if_there, publish); }

static void* spin_until_published(void* unused) {
  while (access("port", F_OK) != 0) continue;
  return read_if_there(unused);
}

static void spin_on_file(void) { together(spin_until_published, publish); }

static void* read_own_record(void* which) {
  const off_t offset = which != NULL;
  char got = 0;
  if (!fixed) lseek(fds[0], offset, SEEK_SET);
  assert((fixed ? pread(fds[0], &got, 1, offset) : read(fds[0], &got, 1)) == 1 && got == "ab"[offset]);
  return NULL;
}

static void shared_offset(void) {
  fds[0] = open("records", O_RDWR | O_CREAT, 0600);
  assert(write(fds[0], "ab", 2) == 2);
  together(read_own_record, read_own_record);
}

static void* close_twice(void* unused) {
  close(fds[0]);
  if (!fixed) close(fds[0]);
  return unused;
}

static void* use_a_file(void* unused) {
  const int fd = open("/dev/null", O_WRONLY);
  assert(write(fd, "x", 1) == 1);
  return unused;
}

static void double_close(void) {
  fds[0] = open("first", O_RDWR | O_CREAT, 0600);
  together(use_a_file, close_twice);
}

static void* add_flag(void* which) {
  fcntl(fds[0], F_SETFL, fcntl(fds[0], F_GETFL) | (which != NULL ? O_APPEND : O_NONBLOCK));
  return NULL;
}

static void lost_flag(void) {
  fds[0] = open("flags", O_RDWR | O_CREAT, 0600);
  together(add_flag, add_flag);
  assert((~fcntl(fds[0], F_GETFL) & (O_APPEND | O_NONBLOCK)) == 0);
}

static void* make_pipe(void* which) {
  int ends[2];
  assert(pipe(ends) == 0);
  fds[which != NULL] = ends[0];
  return NULL;
}

static void descriptor_order(void) {
  together(make_pipe, make_pipe);
  assert(fds[0] < fds[1]);
}

static void* write_file(void* unused) {
  assert(pwrite(fds[0], "b", 1, 0) == 1);
  return unused;
}

static void mapped_file(void) {
  fds[0] = open("mapped", O_RDWR | O_CREAT, 0600);
  assert(write(fds[0], "a", 1) == 1);
  const volatile char* mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, fds[0], 0);
  const pthread_t writer = start(write_file, NULL);
  assert(*mapped != 0);
  pthread_join(writer, NULL);
}

static void write_text(const char* path) {
  const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  assert(write(fd, "x", 1) == 1);
  close(fd);
}

static struct timespec date_of(const char* path) {
  struct stat status;
  assert(stat(path, &status) == 0);
  return status.st_mtim;
}

/// Makes more names than one call lists. Passes in the order of the file system, whichever that is.
static void listing_order(void) {
  char name[200];
  for (int i = 0; i < 200; ++i) {
    snprintf(name, sizeof name, "%0180d", i);
    write_text(name);
  }
  bool seen[200] = {false};
  int count = 0;
  DIR* folder = opendir(".");
  for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) {
    if (entry->d_name[0] == '.') continue;
    assert(!seen[atoi(entry->d_name)]);
    seen[atoi(entry->d_name)] = true;
    if (++count % 2 == 0) unlink(entry->d_name);
    if (count % 150 == 0) seekdir(folder, telldir(folder));
  }
  assert(count == 200);
}

/// Expects the name that comes first in an ordinary run, which only the older call can tell.
static void first_listed(void) {
  write_text("a");
  write_text("b");
  const char* first = NULL;
  const long filled = syscall(SYS_getdents, open(".", O_RDONLY), bytes[0], 1000);
  for (const char* at = bytes[0]; first == NULL && at < bytes[0] + filled;) {
    unsigned short length = 0;
    memcpy(&length, at + 2 * sizeof(long), sizeof length);
    if (at[2 * sizeof(long) + sizeof length] != '.') first = at + 2 * sizeof(long) + sizeof length;
    at += length;
  }
  DIR* folder = opendir(".");
  const struct dirent* entry = readdir(folder);
  while (entry->d_name[0] == '.') entry = readdir(folder);
  assert(first != NULL && strcmp(entry->d_name, first) == 0);
}

static void newer_after_writing(void) {
  write_text("file");
  const struct timespec before = date_of("file");
  if (fixed) usleep(10000);
  write_text("file");
  const struct timespec after = date_of("file");
  assert(after.tv_sec != before.tv_sec || after.tv_nsec != before.tv_nsec);
}

/// `time` reads the clock that dates files, and clock_gettime a finer one.
static void no_older_than_reading(void) {
  struct timespec before;
  clock_gettime(CLOCK_REALTIME, &before);
  if (fixed) before.tv_sec = time(NULL);
  write_text("file");
  assert(date_of("file").tv_sec >= before.tv_sec);
}

static void same_second(void) {
  write_text("file");
  const struct timespec before = date_of("file");
  write_text("file");
  assert(date_of("file").tv_sec == before.tv_sec);
}

// Sockets.

static int bound_socket(int type) {
  const int fd = socket(AF_INET, type, 0);
  const int yes = 1;
  socklen_t length = sizeof address;
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes);
  assert(bind(fd, (void*)&address, length) == 0 && getsockname(fd, (void*)&address, &length) == 0);
  if (type == SOCK_STREAM) listen(fd, 8);
  return fd;
}

static int connected_socket(int type) {
  const int fd = socket(AF_INET, type, 0);
  assert(connect(fd, (void*)&address, sizeof address) == 0);
  return fd;
}

static void connect_by_tcp(void) {
  const int listener = bound_socket(SOCK_STREAM);
  fds[1] = connected_socket(SOCK_STREAM);
  fds[0] = accept(listener, NULL, NULL);
}

static void* send_once(void* which) {
  char* own = bytes[which != NULL];
  memset(own, which != NULL, size);
  assert(write(fds[1], own, size) == (ssize_t)size);
  return NULL;
}

static void* read_once(void* unused) {
  assert(read(fds[0], bytes[0], size) == (ssize_t)size);
  return unused;
}

static void one_read_of_tcp(void) {
  connect_by_tcp();
  together(read_once, send_once);
}

static void one_read_of_pair(int type) {
  socketpair(AF_UNIX, type, 0, fds);
  together(read_once, send_once);
}
static void one_read_of_stream(void) { one_read_of_pair(SOCK_STREAM); }
static void one_read_of_packet(void) { one_read_of_pair(SOCK_SEQPACKET); }

static void one_read_of_pipe(void) {
  assert(pipe(fds) == 0);
  together(read_once, send_once);
}

static void expect_whole_sends(void) {
  together(send_once, send_once);
  assert(recv(fds[0], bytes[0], size, MSG_WAITALL) == (ssize_t)size);
  assert(memchr(bytes[0], !bytes[0][0], size) == NULL);
}

static void two_senders_on_tcp(void) {
  connect_by_tcp();
  expect_whole_sends();
}

static void two_senders_on_stream(void) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
  expect_whole_sends();
}

static int ready_count(int fd) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0); }

static void shared_port(void) {
  const int first = bound_socket(SOCK_STREAM);
  const int second = bound_socket(SOCK_STREAM);
  connected_socket(SOCK_STREAM);
  assert(ready_count(second) + (fixed ? ready_count(first) : 0) == 1);
}

static void shared_udp_port(void) {
  const int first = bound_socket(SOCK_DGRAM);
  const int second = bound_socket(SOCK_DGRAM);
  const int out = connected_socket(SOCK_DGRAM);
  for (int i = 0; i < 4; ++i) send(out, "x", 1, 0);
  assert(ready_count(second) + (fixed ? ready_count(first) : 0) == 1);
}

static void* send_burst(void* unused) {
  for (int i = 0; i < 4; ++i) send(fds[1], bytes[1], 1000, 0);
  return unused;
}

static void* receive_burst(void* unused) {
  for (int i = 0; i < 4; ++i) recv(fds[0], bytes[0], 1000, 0);
  return unused;
}

static void udp_burst(void) {
  const int room = fixed ? 8192 : 4096;
  fds[0] = bound_socket(SOCK_DGRAM);
  fds[1] = connected_socket(SOCK_DGRAM);
  setsockopt(fds[0], SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
  together(receive_burst, send_burst);
}

static void udp_silence(void) {
  const time_t before = time(NULL);
  assert(poll(&(struct pollfd){bound_socket(SOCK_DGRAM), POLLIN, 0}, 1, 3600 * 1000) == 0);
  assert(time(NULL) - before >= 3600);
}

static void udp_to_outside(void) {
  address = (struct sockaddr_in){AF_INET, htons(size), {htonl(INADDR_LOOPBACK)}, {0}};
  assert(send(connected_socket(SOCK_DGRAM), "hello", 5, 0) == 5);
}

// Exit.

static volatile int destructors_run;
static void count_destructor(void) { ++destructors_run; }

static void* use_statics(void* unused) {
  sched_yield();
  assert(destructors_run != (int)size);
  return unused;
}

/// Fails if a thread runs after exactly that many of two destructors.
static void during_exit(void) {
  atexit(count_destructor);
  atexit(count_destructor);
  start(use_statics, NULL);
}

// libc.

static void* format_year(void* which) {
  const time_t when = which != NULL ? 1700000000 : 0;
  struct tm own;
  const struct tm* parts = fixed ? gmtime_r(&when, &own) : gmtime(&when);
  assert(parts->tm_year == (which != NULL ? 123 : 70));
  return NULL;
}

static void shared_calendar(void) { together(format_year, format_year); }

static void* split(void* which) {
  char text[] = "a b";
  text[2] = which != NULL ? 'c' : 'b';
  assert(strtok(text, " ") != NULL && strtok(NULL, " ") == &text[2]);
  return NULL;
}

static void shared_tokens(void) { together(split, split); }

static void* use_variable(void* which) {
  if (which != NULL && !fixed) unsetenv("FREEDOMS");
  if (getenv("FREEDOMS") != NULL) assert(getenv("FREEDOMS") != NULL);
  return NULL;
}

static void changed_environment(void) {
  setenv("FREEDOMS", "1", 1);
  together(use_variable, use_variable);
}

static void* look_for_variable(void* unused) {
  assert(getenv("ABSENT") == NULL);
  return unused;
}

static void* add_variables(void* unused) {
  for (char name[] = "A"; name[0] < 'E'; ++name[0]) {
    assert(malloc(2000) != NULL);  // The list cannot grow where it is.
    setenv(name, "1", 1);
  }
  return unused;
}

static void growing_environment(void) {
  setenv("FREEDOMS", "1", 1);
  together(add_variables, look_for_variable);
}

static void* draw(void* unused) {
  for (size_t i = 0; i < size; ++i) rand();
  return unused;
}

static void many_draws(void) { together(draw, draw); }

// Signals.

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static void write_log(int signal) {
  pthread_mutex_lock(&log_lock);
  destructors_run += signal;
  pthread_mutex_unlock(&log_lock);
}

static void* keep_logging(void* unused) {
  write_log(0);
  return unused;
}

static void handler_takes_lock(void) {
  signal(SIGTERM, write_log);
  const pthread_t logger = start(keep_logging, NULL);
  pthread_kill(logger, SIGTERM);
  pthread_join(logger, NULL);
}

static void interrupted_poll(void) {
  signal(SIGALRM, write_log);
  assert(pipe(fds) == 0);
  alarm(1);
  assert(poll(&(struct pollfd){fds[0], POLLIN, 0}, 1, -1) == 1);
}

#define MODE(name) {#name, name}
static const struct {
  const char* name;
  void (*body)(void);
} kModes[] = {
    MODE(half_written),
    MODE(spin_on_file),
    MODE(shared_offset),
    MODE(double_close),
    MODE(lost_flag),
    MODE(descriptor_order),
    MODE(mapped_file),
    MODE(one_read_of_tcp),
    MODE(one_read_of_stream),
    MODE(one_read_of_packet),
    MODE(one_read_of_pipe),
    MODE(two_senders_on_tcp),
    MODE(two_senders_on_stream),
    MODE(shared_port),
    MODE(shared_udp_port),
    MODE(udp_burst),
    MODE(udp_silence),
    MODE(udp_to_outside),
    MODE(during_exit),
    MODE(shared_calendar),
    MODE(shared_tokens),
    MODE(changed_environment),
    MODE(many_draws),
    MODE(handler_takes_lock),
    MODE(interrupted_poll),
    MODE(listing_order),
    MODE(first_listed),
    MODE(newer_after_writing),
    MODE(no_older_than_reading),
    MODE(same_second),
    MODE(growing_environment),
};

int main(int count, char** arguments) {
  if (count < 2 || getenv("TMPDIR") == NULL || chdir(getenv("TMPDIR")) != 0) return 2;
  fixed = count > 2 && strcmp(arguments[2], "fixed") == 0;
  size = count > 2 ? strtoul(arguments[2], NULL, 10) : 0;
  for (size_t i = 0; i < sizeof kModes / sizeof *kModes; ++i) {
    if (strcmp(kModes[i].name, arguments[1]) != 0) continue;
    kModes[i].body();
    return 0;
  }
  return 2;
}

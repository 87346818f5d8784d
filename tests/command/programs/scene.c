// Small programs that touch their surroundings. The first argument picks one.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "two_threads.h"

enum { kLineBytes = 4096 };

static const char* in_tmpdir(const char* name) {
  static char path[kLineBytes];
  snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR"), name);
  return path;
}

static int good(const char* unused) {
  (void)unused;
  return add_twice(add_safely) != 2;
}

static int bug(const char* unused) {
  (void)unused;
  printf("total=%d\n", add_twice(add_in_two_steps));
  fflush(stdout);
  assert(total == 2);
  return 0;
}

static int always(const char* unused) { return good(unused) + 7; }

static int no_thread(const char* unused) {
  (void)unused;
  return puts("ready") < 0;
}

static int print_conf(const char* unused) {
  char line[kLineBytes] = "";
  const int status = always(unused);
  return read(open("conf", O_RDONLY), line, sizeof line - 1) >= 0 && puts(line) >= 0 ? status : 1;
}

static int print_secret(const char* unused) {
  puts(getenv("SECRET"));
  return good(unused);
}

static int read_line(const char* unused) {
  char line[kLineBytes] = "";
  for (size_t size = 0; read(STDIN_FILENO, &line[size], 1) == 1 && line[size] != '\n';) ++size;
  fputs(line, stdout);
  return bug(unused);
}

static int write_log(const char* unused) {
  (void)unused;
  dprintf(creat(in_tmpdir("details.log"), 0600), "total=%d\n", add_twice(add_in_two_steps));
  printf("see %s\n", in_tmpdir("details.log"));
  return total != 2;
}

static int mount_folder(const char* folder) {
  mkdir(in_tmpdir("mounted"), 0700);
  if (mount(folder, in_tmpdir("mounted"), NULL, MS_BIND, NULL) != 0) return 2;
  return bug(NULL) + umount(in_tmpdir("mounted"));
}

static int leave_lock(const char* unused) { return good(unused) || open("lock", O_CREAT | O_EXCL, 0600) < 0; }

static int leave_lock_on_bug(const char* unused) {
  if (open("lock", O_CREAT | O_EXCL, 0600) < 0) return 3;
  return bug(unused) + unlink("lock");
}

/// Writes its process ID to `file`, and computes until it is killed, unless that file was there already.
static int spin_once(const char* file) {
  good(NULL);
  if (open(file, O_CREAT | O_EXCL | O_WRONLY, 0600) < 0) return 0;
  for (volatile unsigned long turns = 0;;) turns = turns + 1;
}

static int compute(const char* file) {
  good(NULL);
  const int fd = open(file, O_CREAT | O_EXCL | O_WRONLY, 0600);
  if (fd < 0) return 0;
  char self[32] = "";
  if (readlink("/proc/self", self, sizeof self - 1) > 0) dprintf(fd, "%s\n", self);
  for (volatile unsigned long turns = 1; turns != 0;) turns = turns + 1;
  return 0;
}

static struct sockaddr_un address_of(const char* path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  return address;
}

static int serve(const char* path) {
  const struct sockaddr_un address = address_of(path);
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (good(NULL) || bind(listener, (const struct sockaddr*)&address, sizeof address) || listen(listener, 1))
    return 1;
  close(creat("listening", 0600));
  return write(accept(listener, NULL, NULL), "x", 1) != 1;
}

static int call(const char* path) {
  const struct sockaddr_un address = address_of(path);
  const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  char byte = 0;
  if (good(NULL) || connect(fd, (const struct sockaddr*)&address, sizeof address)) return 1;
  return read(fd, &byte, 1) != 1 || byte != 'x';
}

static const struct {
  const char* name;
  int (*run)(const char* argument);
} kScenes[] = {{"good", good},
               {"bug", bug},
               {"always", always},
               {"no-thread", no_thread},
               {"conf", print_conf},
               {"secret", print_secret},
               {"line", read_line},
               {"log", write_log},
               {"mount", mount_folder},
               {"lock", leave_lock},
               {"lock-on-bug", leave_lock_on_bug},
               {"compute", compute},
               {"spin-once", spin_once},
               {"serve", serve},
               {"call", call}};

int main(int count, char** words) {
  if (count < 2) return good(NULL);
  for (size_t index = 0; index < sizeof kScenes / sizeof *kScenes; ++index) {
    if (strcmp(words[1], kScenes[index].name) == 0) return kScenes[index].run(words[2]);
  }
  return 99;
}

// Programs on sockets and files whose verdict is the point. The first argument names one.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include "scenarios/listener.h"

namespace {

/// The second argument, or else the run's own folder.
std::string folder;

void read_for_ever(int fd) {
  std::thread([fd] {
    std::array<char, 256> bytes{};
    [[maybe_unused]] const long count = read(fd, bytes.data(), bytes.size());
  }).join();
}

void silent_connection_after_a_child() {
  sockets::Listener listener;
  const int client = listener.client();
  assert(listener.accept_one() >= 0);
  assert(std::system("true") == 0);
  read_for_ever(client);
}

/// The server closes without reading the request, which is a reset only if the request has come by then.
void close_races_a_request() {
  sockets::Listener listener;
  const int client = listener.client();
  const int server = listener.accept_one();
  std::thread closer([server] { close(server); });
  assert(send(client, "x", 1, MSG_NOSIGNAL) == 1);
  closer.join();
  char byte = 0;
  assert(read(client, &byte, 1) == 0);
}

void signal_driven_socket() { fcntl(sockets::Listener().fd, F_SETFL, O_ASYNC); }

void watch_a_quiet_folder() {
  const int watcher = inotify_init();
  assert(inotify_add_watch(watcher, folder.c_str(), IN_MOVED_TO) >= 0);
  read_for_ever(watcher);
}

/// Passes if the kernel is never asked to sync: from here on it would answer with an error.
void sync_without_a_disk() {
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  const int fd = open((folder + "/log").c_str(), O_WRONLY | O_CREAT | O_SYNC, 0600);
  assert(fdatasync(fd) == 0);
  std::ifstream status("/proc/self/fdinfo/" + std::to_string(fd));
  std::string word;
  while (status >> word && word != "flags:") {
  }
  int flags = O_SYNC;
  status >> std::oct >> flags;
  assert(status && (flags & O_SYNC) == 0);
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> programs{
      {"silent_connection_after_a_child", silent_connection_after_a_child},
      {"close_races_a_request", close_races_a_request},
      {"signal_driven_socket", signal_driven_socket},
      {"watch_a_quiet_folder", watch_a_quiet_folder},
      {"sync_without_a_disk", sync_without_a_disk}};
  folder = count > 2 ? arguments[2] : std::getenv("TMPDIR");
  programs.at(arguments[1])();
}

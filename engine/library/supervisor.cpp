#include "engine/library/supervisor.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "engine/library/process.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/socket.h"

namespace reweave::engine {
namespace {

/// Keeps one thread's factory from inheriting the sockets that another has yet to hand over.
constinit std::mutex forking;

[[noreturn]] void cannot(const std::string& action, int error) {
  throw std::system_error(error, std::generic_category(), "cannot " + action);
}

class SocketPair {
 public:
  SocketPair() {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()) != 0) cannot("make a socket", errno);
    // If a standard stream is closed its number was just taken, and a worker would put its output there.
    for (int& end : ends_) {
      if (end <= kServeDescriptor)
        close(std::exchange(end, fcntl(end, F_DUPFD_CLOEXEC, kServeDescriptor + 1)));
    }
  }
  ~SocketPair() {
    close_ours();
    close_theirs();
  }
  SocketPair(const SocketPair&) = delete;
  SocketPair& operator=(const SocketPair&) = delete;

  [[nodiscard]] int ours() const { return ends_[0]; }
  [[nodiscard]] int theirs() const { return ends_[1]; }
  void close_ours() { close_end(ends_[0]); }
  void close_theirs() { close_end(ends_[1]); }

 private:
  static void close_end(int& end) {
    if (end >= 0) close(std::exchange(end, -1));
  }

  std::array<int, 2> ends_{};
};

/// A process that ends by itself once its sockets are closed.
class Child {
 public:
  Child() = default;
  ~Child() {
    if (pid > 0) TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid = 0;
};

pid_t fork_factory() {
  // What is buffered now would be written again by every worker.
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) cannot("fork", errno);
  if (pid == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return pid;
}

pid_t start_supervisor(int socket) {
  std::string path = supervisor_path();
  std::string verb = "serve";
  const std::array<char*, 3> words{path.data(), verb.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, kServeDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kServeDescriptor + 1);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot("start the supervisor " + path, error);
  return pid;
}

}  // namespace

Answer ask(const ExploreCall& call, const TestCall& test_call, int supervisor) {
  Child own_supervisor;
  Child factory;
  std::unique_lock lock(forking);
  SocketPair to_factory;
  factory.pid = fork_factory();
  if (factory.pid == 0) {
    to_factory.close_theirs();
    become_factory(to_factory.ours(), test_call);
  }
  to_factory.close_ours();

  SocketPair to_caller;
  const wire::CallSockets sockets{to_factory.theirs(), to_caller.theirs()};
  if (supervisor < 0) {
    const SocketPair line;
    own_supervisor.pid = start_supervisor(line.theirs());
    wire::send_sockets(line.ours(), sockets);
  } else {
    wire::send_sockets(supervisor, sockets);
  }
  to_factory.close_theirs();
  to_caller.close_theirs();
  lock.unlock();

  wire::send_all(to_caller.ours(), wire::pack(call));
  std::optional<Answer> answer = wire::unpack<Answer>(wire::receive_all(to_caller.ours()));
  if (!answer) throw std::runtime_error("the supervisor ended without an answer");
  return std::move(*answer);
}

void serve_and_exit(int control, const TestCall& test_call) {
  const pid_t factory = fork_factory();
  if (factory == 0) become_factory(control, test_call);
  close(control);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(factory, &status, 0));
  exit_process(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace reweave::engine

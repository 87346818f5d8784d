#include "replay/run/native.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "replay/run/interrupt.h"

namespace reweave::replay {
namespace {

constexpr int kNativeCheckMilliseconds = 50;
/// Enough for the listing of a million tests.
constexpr std::size_t kMostNativeOutput = std::size_t{256} << 20;

pid_t start_natively(const recorder::Launch& launch, const Descriptor& output) {
  const std::filesystem::path path = locate_program(launch);
  std::vector<char*> words;
  words.reserve(launch.command.size() + 1);
  for (const std::string& word : launch.command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const Descriptor input = duplicate(Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).number());
  const pid_t pid = checked(fork(), "start the program");
  setpgid(pid, pid);  // In both, since either may come first.
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGXFSZ, SIG_DFL);
  dup2(input.number(), STDIN_FILENO);
  dup2(output.number(), STDOUT_FILENO);
  dup2(output.number(), STDERR_FILENO);
  if (chdir(launch.directory.c_str()) == 0) execv(path.c_str(), words.data());
  std::perror(path.c_str());
  _exit(127);
}

}  // namespace

CommandEnd run_natively(const recorder::Launch& launch, const NativeOptions& options) {
  const Descriptor output = duplicate(memory_file("reweave native output").number());
  fcntl(output.number(), F_SETFL, O_APPEND);
  const pid_t pid = start_natively(launch, output);
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  const auto start = std::chrono::steady_clock::now();
  CommandEnd end;
  bool is_interrupted = false;
  for (pollfd ended{handle.number(), POLLIN, 0};
       !is_interrupted && !end.timed_out && poll(&ended, 1, kNativeCheckMilliseconds) <= 0;) {
    is_interrupted = interrupted() && !options.ignores_interrupts;
    end.timed_out = options.limit && std::chrono::steady_clock::now() - start > *options.limit;
  }
  if (is_interrupted || end.timed_out) kill(pid, SIGKILL);
  if (is_interrupted || end.timed_out || !options.leaves_processes) kill(-pid, SIGKILL);
  waitpid(pid, &end.status, 0);
  if (is_interrupted) throw Interrupted();
  end.output = read_ends(output, kMostNativeOutput);
  return end;
}

}  // namespace reweave::replay

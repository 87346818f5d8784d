#include "tests/support/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

namespace reweave::test {
namespace {

constexpr int kCannotStart = 127;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// Files in memory never fill up as pipes do, so nobody has to drain them.
int output_file() {
  const int file = checked(::memfd_create("output", MFD_CLOEXEC), "memfd_create");
  checked(::fcntl(file, F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string contents(int file) {
  std::string bytes(::lseek(file, 0, SEEK_END), '\0');
  bytes.resize(checked(static_cast<int>(::pread(file, bytes.data(), bytes.size(), 0)), "pread"));
  return bytes;
}

bool poll_for(std::chrono::seconds timeout, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

[[noreturn]] void become(std::vector<std::string> command, const Options& options) {
  for (const char* name : {"REWEAVE_ARCHIVE", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT"})
    ::unsetenv(name);
  for (const auto& [name, value] : options.environment) ::setenv(name.c_str(), value.c_str(), 1);
  // A shell starts background jobs with these ignored.
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE}) static_cast<void>(std::signal(signal, SIG_DFL));
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (options.directory.empty() || ::chdir(options.directory.c_str()) == 0) {
    if (options.prepare) options.prepare();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::execvp(arguments.front(), arguments.data());
  }
  std::perror(arguments.front());
  ::_exit(kCannotStart);
}

}  // namespace

nlohmann::json Result::json() const {
  nlohmann::json value = nlohmann::json::parse(out, nullptr, false);
  if (value.is_discarded())
    throw std::runtime_error("not one JSON value: " + ::testing::PrintToString(*this));
  return value;
}

nlohmann::json Result::operator[](const std::string& key) const {
  const nlohmann::json value = json();
  if (!value.contains(key))
    throw std::runtime_error("no key " + key + ": " + ::testing::PrintToString(*this));
  return value[key];
}

std::ostream& operator<<(std::ostream& out, const Result& result) {
  return out << "exit " << result.exit_code << "\n--- stdout\n"
             << result.out << "\n--- stderr\n"
             << result.err;
}

Process::Process(const std::vector<std::string>& command, const Options& options)
    : name_(command.at(0)), timeout_(options.timeout), out_(output_file()), err_(output_file()) {
  int input = -1;
  if (options.keep_input_open) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    input = ends[0];
    input_writer_ = ends[1];
    checked(static_cast<int>(::write(input_writer_, options.input.data(), options.input.size())), "write");
  } else {
    input = checked(::memfd_create("input", MFD_CLOEXEC), "memfd_create");
    checked(static_cast<int>(::pwrite(input, options.input.data(), options.input.size(), 0)), "pwrite");
  }
  pid_ = checked(::fork(), "fork");
  if (pid_ == 0) {
    ::setpgid(0, 0);
    ::dup2(input, STDIN_FILENO);
    ::dup2(out_, STDOUT_FILENO);
    ::dup2(err_, STDERR_FILENO);
    become(command, options);
  }
  ::setpgid(pid_, pid_);
  ::close(input);
}

Process::~Process() {
  if (!reaped_) {
    signal_group(SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  ::close(out_);
  ::close(err_);
  if (input_writer_ >= 0) ::close(input_writer_);
}

bool Process::running() const {
  siginfo_t status{};
  return !reaped_ && ::waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT) == 0 && status.si_pid == 0;
}

std::string Process::out() const { return contents(out_); }
std::string Process::err() const { return contents(err_); }

void Process::signal_group(int signal) const {
  if (!reaped_) ::kill(-pid_, signal);
}

Result Process::wait() {
  if (!poll_for(timeout_, [this] { return !running(); })) {
    ADD_FAILURE() << name_ << " was still running after " << timeout_.count() << " s";
    signal_group(SIGKILL);
  }
  int status = 0;
  checked(::waitpid(pid_, &status, 0), "waitpid");
  reaped_ = true;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err()};
}

Result run_command(const std::vector<std::string>& command, const Options& options) {
  return Process(command, options).wait();
}

bool eventually(const std::function<bool()>& condition) {
  return poll_for(std::chrono::seconds(30), condition);
}

}  // namespace reweave::test

#include "recorder/archive/crash_guard.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <utility>

namespace reweave::recorder {
namespace {

constexpr int kBrokenEnvironment = 2;

thread_local const std::string* guarded_message = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void on_fault(int signal) {
  exit_if_guarded();
  // Not the archive's doing: the signal is delivered again once this handler returns.
  ::sigaction(signal, &earlier_actions[signal], nullptr);
  static_cast<void>(::raise(signal));
}

void install_handlers() {
  struct sigaction action{};
  action.sa_handler = on_fault;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) {
    ::sigaction(signal, &action, &earlier_actions[signal]);
  }
}

}  // namespace

void exit_if_guarded() {
  if (guarded_message == nullptr) return;
  [[maybe_unused]] const ssize_t written =
      ::write(STDERR_FILENO, guarded_message->data(), guarded_message->size());
  ::_exit(kBrokenEnvironment);
}

CrashGuard::CrashGuard(const std::string& message) : outer_(std::exchange(guarded_message, &message)) {
  static std::once_flag installed;
  std::call_once(installed, install_handlers);
}

CrashGuard::~CrashGuard() { guarded_message = outer_; }

}  // namespace reweave::recorder

#include "replay/run/interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace reweave::replay {
namespace {

std::atomic<int> requested = 0;

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = [](int number) { requested = number; };
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

bool interrupted() { return requested != 0; }

int interrupting_signal() { return requested; }

}  // namespace reweave::replay

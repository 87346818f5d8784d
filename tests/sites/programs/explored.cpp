// Explores a body in which two threads can both win. With an argument, the set-up first starts a real thread
// that blocks every signal and then exchanges a word. Prints the verdict's number.
#include <reweave/explore.h>
#include <reweave/task.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

namespace {

void claim_twice() {
  std::atomic<int> owner = 0;
  std::atomic<int> winners = 0;
  const auto claim = [&] {
    if (owner != 0) return;
    owner = 1;
    ++winners;
  };
  std::thread other(claim);
  claim();
  other.join();
  reweave::check(winners == 1);
}

void use_real_thread() {
  std::thread([] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    int word = 0;
    int value = 1;
    asm volatile("xchg %0, (%1)" : "+a"(value) : "b"(&word) : "memory");
  }).join();
}

}  // namespace

int main(int count, char** /*arguments*/) {
  reweave::Options options{.runs = 200, .seed = 1, .history = false};
  if (count > 1) options.setup = use_real_thread;
  std::printf("%d", static_cast<int>(reweave::explore(claim_twice, options).verdict));
}

// The ways in which a run can end. The first argument names one. Most need the second thread to go first.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

std::mutex mutex;
int arrivals = 0;

int descend(int depth) {
  volatile char frame[1024] = {1};
  return depth == 0 ? 0 : descend(depth - 1) + frame[0];
}

void end_badly(const std::string& how) {
  std::puts("the second went first");
  std::fflush(stdout);
  if (how == "segfault") *static_cast<volatile int*>(nullptr) = 1;
  if (how == "abort") std::abort();
  if (how == "throw") throw std::runtime_error("out of order");
  if (how == "exit") std::_Exit(7);
  if (how == "kill") kill(getpid(), SIGKILL);
  if (how == "overflow") descend(1 << 20);
}

void race(const std::string& how) {
  std::jthread first([] {
    const std::lock_guard lock(mutex);
    if (arrivals++ == 0) std::printf("in %s\n", "order");
  });
  std::jthread second([&] {
    const std::lock_guard lock(mutex);
    if (arrivals++ == 0) end_badly(how);
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::string how = count > 1 ? arguments[1] : "";
  if (how == "alone") return 0;
  if (how == "deep") {
    std::jthread([] { descend(6000); }).join();  // 6 MB, of the 8 that a thread gets.
  } else if (how == "endless") {
    for (;;) std::jthread([] { const std::lock_guard lock(mutex); }).join();
  } else if (how == "by_file") {
    if (std::ifstream(arguments[2])) std::this_thread::yield();
    race("abort");
  } else {
    race(how);
  }
}

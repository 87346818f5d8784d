// Built with a sanitizer that checks for leaks.
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>

namespace {

std::mutex mutex;
bool is_abandoned = false;
int* answer = nullptr;
thread_local int* volatile cache = nullptr;

void compute_answer() {
  int* made = new int(42);  // leaks
  const std::lock_guard lock(mutex);
  if (!is_abandoned) answer = made;
}

void abandon_answer() {
  std::thread worker(compute_answer);
  {
    const std::lock_guard lock(mutex);
    is_abandoned = true;
  }
  worker.join();
  delete answer;
}

/// Every block is held by a thread that has not ended, or that has not even begun.
void hold_blocks() {
  static sem_t ready;
  std::thread([] {
    int* volatile local = new int;
    cache = new int;
    sem_post(&ready);
    pause();
    delete local;
  }).detach();
  sem_wait(&ready);
  std::thread([] { pause(); }).detach();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string_view name = arguments[1];
  int* volatile own = new int;
  cache = new int;
  if (name == "abandoned") {
    abandon_answer();
  } else {
    // glibc keeps this text for the thread.
    std::thread([] { (void)std::strerror(-1); }).join();  // NOLINT(concurrency-mt-unsafe)
    if (name != "child") hold_blocks();
  }
  if (name == "exit_from_thread") std::thread([] { std::exit(0); }).join();  // NOLINT(concurrency-mt-unsafe)
  if (name == "check_early" && __lsan_do_recoverable_leak_check() != 0) std::abort();
  if (int status = 0; name == "child") {
    if (fork() == 0) std::exit(0);  // NOLINT(concurrency-mt-unsafe)
    if (wait(&status) < 0 || status != 0) std::abort();
  }
  delete own;
}

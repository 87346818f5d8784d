// Programs whose verdict depends on the size of a stack, a child's time, or a call that is not modelled.
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cassert>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <string_view>
#include <thread>

#include "shared_memory.h"

namespace {

std::mutex mutex;
bool locks = false;

int descend(long kibibytes) {
  std::array<volatile char, 960> frame;
  frame[0] = 1;
  if (locks) const std::lock_guard lock(mutex);
  return kibibytes == 0 ? 0 : descend(kibibytes - 1) + frame[0];
}

/// Uses about that much of a stack of 64 KiB.
void use_stack(long kibibytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_t thread{};
  const auto body = [](void* depth) -> void* {
    descend(*static_cast<long*>(depth));
    return nullptr;
  };
  pthread_create(&thread, &attributes, body, &kibibytes);
  pthread_join(thread, nullptr);
}

/// Has the kernel write a block. Returns false if it has no asynchronous I/O.
bool submit_write(int completions) {
  static std::array<char, 512> block;
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context) != 0) return false;
  iocb request{};
  request.aio_lio_opcode = IOCB_CMD_PWRITE;
  request.aio_fildes = static_cast<unsigned>(memfd_create("blocks", 0));
  request.aio_buf = reinterpret_cast<std::uintptr_t>(block.data());
  request.aio_nbytes = block.size();
  request.aio_flags = IOCB_FLAG_RESFD;
  request.aio_resfd = static_cast<unsigned>(completions);
  iocb* list = &request;
  return syscall(SYS_io_submit, context, 1, &list) == 1;
}

void await_completion() {
  const int completions = eventfd(0, 0);
  const std::jthread reaper([&] {
    eventfd_t count = 0;
    eventfd_read(completions, &count);
  });
  usleep(1000);
  assert(submit_write(completions));
}

void block_after(long call) {
  syscall(call, -1, 0, 0, 0);
  std::thread([] { mutex.lock(); }).join();
  mutex.lock();
}

/// The child takes a moment to answer a signal that comes after a long silence.
void signal_a_silent_child() {
  sigset_t set{};
  sigaddset(&set, SIGUSR1);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  const pid_t child = fork();
  if (child == 0) {
    sigwaitinfo(&set, nullptr);
    usleep(20'000);
    _exit(0);
  }
  sleep(100);
  kill(child, SIGUSR1);
  wait(nullptr);
}

/// The spinning must not bring the alarm, whether that is set before it or after.
void spin_for_a_child(bool sets_alarm_first) {
  auto& is_done = map_shared<std::atomic<bool>>();
  if (fork() == 0) {
    while (std::clock() < CLOCKS_PER_SEC / 3) {
    }
    is_done = true;
    _exit(0);
  }
  if (sets_alarm_first) alarm(60);
  while (!is_done) sched_yield();
  wait(nullptr);
  alarm(60);
  for (int round = 0; round < 7000; ++round) const std::lock_guard lock(mutex);
}

void await_a_sleeping_child() {
  if (fork() == 0) _exit(usleep(700'000));
  wait(nullptr);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string_view name = arguments[1];
  locks = name == "locking_stack";
  if (name.ends_with("stack")) use_stack(std::strtol(arguments[2], nullptr, 10));
  if (name == "has_aio") return submit_write(eventfd(0, 0)) ? 0 : 1;
  if (name == "completion") await_completion();
  if (name == "after_unknown_call") block_after(SYS_io_submit);
  if (name == "after_known_call") block_after(SYS_fchdir);
  if (name == "silent_child") signal_a_silent_child();
  if (name == "busy_child") spin_for_a_child(std::string_view(arguments[2]) == "before");
  if (name == "sleeping_child") await_a_sleeping_child();
}

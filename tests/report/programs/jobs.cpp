// Jobs and coroutines on two threads. Each job checks a quota, lets others run, and only then charges it.
// With "stuck", the coroutines wait for what never comes.
#include <condition_variable>
#include <coroutine>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

namespace {

class Executor {
 public:
  void post(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }

  void run() {
    while (const std::function<void()> job = take()) job();
  }

 private:
  std::function<void()> take() {
    const std::lock_guard lock(mutex_);
    if (jobs_.empty()) return {};
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
};

Executor executor;
std::mutex quota_mutex;
int used = 0;

struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language asks for this name.
    // NOLINTBEGIN(readability-convert-member-functions-to-static)
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
    // NOLINTEND(readability-convert-member-functions-to-static)
  };
};

struct Later : std::suspend_always {
  static void await_suspend(std::coroutine_handle<> coroutine) { executor.post(coroutine); }
};

[[gnu::noinline]] Detached session(int number, bool is_stuck) {
  co_await Later();
  if (is_stuck && number == 0) co_await std::suspend_always();  // [first wait]
  if (is_stuck) co_await std::suspend_always();                 // [second wait]
  quota_mutex.lock();                                           // [check]
  const bool fits = used == 0;
  quota_mutex.unlock();
  co_await Later();
  quota_mutex.lock();  // [charge]
  used += fits ? 1 : 0;
  quota_mutex.unlock();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const int sessions = mode == "stuck" ? 3 : 2;
  for (int number = 0; number < sessions; ++number) {
    session(number, mode == "stuck");  // [start]
  }
  if (mode == "lambda") {
    executor.post([] { std::abort(); });  // [post]
  }
  std::thread first([] { executor.run(); });
  std::thread second([] { executor.run(); });
  first.join();
  second.join();
  std::unique_lock lock(quota_mutex);
  std::condition_variable().wait(lock, [] { return used != 0; });
  return used > 1 ? 1 : 0;
}

// A cache that refreshes its entries every 30 s. Ninety seconds of it take microseconds to test.
#include <reweave/reweave.h>

#include <chrono>
#include <iostream>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;

class TtlCache {
 public:
  TtlCache() : refresher_([this] { refresh_until_stopped(); }) {}
  ~TtlCache() { stop_.close(); }
  TtlCache(const TtlCache&) = delete;
  TtlCache& operator=(const TtlCache&) = delete;

  int refreshes() {
    const std::lock_guard lock(mutex_);
    return refreshes_;
  }

 private:
  void refresh_until_stopped() {
    const reweave::Ticker ticker(30s);
    while (reweave::select(reweave::on_recv(ticker.chan()), reweave::on_recv(stop_)) == 0) {
      const std::lock_guard lock(mutex_);
      ++refreshes_;
    }
  }

  std::mutex mutex_;
  int refreshes_ = 0;
  reweave::Chan<> stop_;
  std::jthread refresher_;
};

int main() {
  const reweave::Result settled = reweave::explore([] {
    TtlCache cache;
    std::this_thread::sleep_for(90s);
    reweave::wait();  // The third refresh is due at this very instant. Let it finish.
    reweave::check(cache.refreshes() == 3, "three refreshes in 90 s");
  });
  std::cout << settled.report << '\n';

  // Without wait() the test races the refresher: it is flaky, and reweave shows the losing schedule.
  const reweave::Result flaky = reweave::explore([] {
    TtlCache cache;
    std::this_thread::sleep_for(90s);
    reweave::check(cache.refreshes() == 3, "three refreshes in 90 s");
  });
  std::cout << flaky.report;
  return settled.passed() && flaky.verdict == reweave::Verdict::failure ? 0 : 1;
}

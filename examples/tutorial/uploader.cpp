// The flaky program of docs/tutorial.md. Once in a long while it never exits.
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

class Uploader {
 public:
  Uploader() { worker_ = std::thread(&Uploader::work, this); }

  void submit(std::string file) {
    const std::lock_guard lock(mutex_);
    files_.push_back(std::move(file));
    changed_.notify_one();
  }

  void close() {
    closed_ = true;
    changed_.notify_one();
    worker_.join();
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (!closed_ || !files_.empty()) {
      if (files_.empty()) {
        changed_.wait(lock);
      } else {
        std::printf("uploaded %s\n", files_.front().c_str());
        files_.pop_front();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> files_;
  std::atomic<bool> closed_ = false;
  std::thread worker_;
};

int main() {
  Uploader uploader;
  uploader.submit("report.pdf");
  uploader.close();
}

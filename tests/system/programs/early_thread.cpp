// A library whose constructor reads the clock and random bytes, and starts a thread.
#include <chrono>
#include <future>
#include <random>

namespace {

const auto kLoaded = std::chrono::system_clock::now();
const unsigned kSalt = std::random_device()();
std::promise<int> question;
std::future<int> answer =
    std::async(std::launch::async, [asked = question.get_future()]() mutable { return asked.get() + 1; });

}  // namespace

int ask_early_thread(int number) {
  question.set_value(number);
  return answer.get();
}

long seconds_since_loading() {
  return (std::chrono::system_clock::now() - kLoaded) / std::chrono::seconds(1);
}

unsigned early_salt() { return kSalt; }

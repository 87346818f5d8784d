// The C++ half of a C program. It calls each function of the C++ runtime that the engine stands in front of.
#include <pthread.h>

#include <exception>
#include <latch>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

/// The exception passes through the engine's pthread_once.
std::string catch_from_once() {
  pthread_once_t flag = PTHREAD_ONCE_INIT;
  std::exception_ptr kept;
  try {
    pthread_once(&flag, [] { throw std::runtime_error("thrown"); });
  } catch (...) {
    kept = std::current_exception();
  }
  try {
    std::rethrow_exception(kept);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string describe() {
  static const std::string kPrefix = (std::this_thread::yield(), "it was ");
  std::ostringstream text;
  text << kPrefix << catch_from_once() << std::string(std::random_device()() % 2, ' ');
  return text.str();
}

}  // namespace

extern "C" int work() {
  std::latch done(1);
  std::string first;
  const std::jthread thread([&] {
    first = describe();
    done.count_down();
  });
  const std::string second = describe();
  done.wait();
  return first.starts_with("it was thrown") && second.starts_with("it was thrown") ? 0 : 1;
}

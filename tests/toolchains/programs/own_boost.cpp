// Runs fibers of the program's own Boost in two threads.
#include <boost/fiber/fiber.hpp>
#include <thread>

namespace {

int count_in_fiber() {
  int count = 0;
  boost::fibers::fiber([&] { ++count; }).join();
  return count;
}

}  // namespace

int main() {
  int first = 0;
  std::thread thread([&] { first = count_in_fiber(); });
  const int second = count_in_fiber();
  thread.join();
  return first + second == 2 ? 0 : 1;
}

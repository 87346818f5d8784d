#include <thread>

int main() {
  static volatile int total = 0;
  std::thread other([] { total = 1; });
  total = 2;
  other.join();
}

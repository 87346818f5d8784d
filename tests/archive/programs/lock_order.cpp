// Two threads take two locks in opposite orders. With an argument they agree on the order.
#include <mutex>
#include <thread>

namespace {

std::mutex orders;
std::mutex stock;

void update(std::mutex& first, std::mutex& second) {
  for (int round = 0; round < 3; ++round) {
    const std::lock_guard outer(first);
    const std::lock_guard inner(second);
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  const bool agree = argc > 1;
  std::thread auditor([agree] { update(agree ? orders : stock, agree ? stock : orders); });
  update(orders, stock);
  auditor.join();
}

// A task that waits on a channel made outside the bubble holds wait() and the clock. That is a hang.
#include <reweave/reweave.h>

#include <chrono>
#include <iostream>

using namespace std::chrono_literals;

void sum_orders(const reweave::Chan<int>& orders) {
  int total = 0;
  reweave::WaitGroup workers;
  workers.spawn([&] {
    for (const int order : orders) total += order;
  });
  orders.send(7);
  reweave::wait();  // Is the worker idle? If a thread outside could still send, there is no telling.
  reweave::check(total == 7);
  orders.close();
  workers.wait();
}

int main() {
  const reweave::Chan<int> outside(1, "orders");
  const reweave::Result hang = reweave::explore([&] { sum_orders(outside); }, {.hang_timeout = 200ms});
  std::cout << hang.report << '\n';

  // The repair: make the channel in the body.
  const reweave::Result repaired = reweave::explore([] { sum_orders(reweave::Chan<int>(1, "orders")); });
  std::cout << repaired.report;
  return hang.verdict == reweave::Verdict::hang && repaired.passed() ? 0 : 1;
}

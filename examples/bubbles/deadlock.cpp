// Two transfers take the same two locks in opposite orders.
#include <reweave/reweave.h>

#include <iostream>
#include <mutex>
#include <thread>

struct Account {
  std::mutex mutex;
  int balance = 100;
};

void transfer(Account& from, Account& to, int amount) {
  const std::lock_guard first(from.mutex);
  const std::lock_guard second(to.mutex);
  from.balance -= amount;
  to.balance += amount;
}

int main() {
  const reweave::Result result = reweave::explore([] {
    Account savings;
    Account current;
    const std::jthread other([&] { transfer(savings, current, 10); });
    transfer(current, savings, 20);
  });
  std::cout << result.report;
  return result.verdict == reweave::Verdict::deadlock ? 0 : 1;
}

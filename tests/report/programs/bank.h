// Two tellers move money in opposite directions, and each locks its own side first.
#pragma once

#include <array>
#include <mutex>
#include <thread>

namespace bank {

struct Account {
  int balance = 100;
  std::mutex mutex;
};

inline std::array<Account, 2> accounts;
inline thread_local int receipt = 0;

template <class Log>
void transfer(int from, int to, bool in_order, Log log) {
  log("starting");
  receipt = 70 + from;
  const std::lock_guard first(accounts[in_order ? 0 : from].mutex);
  log("has one");
  const std::lock_guard second(accounts[in_order ? 1 : to].mutex);
  accounts[from].balance -= 10;
  accounts[to].balance += 10;
}

template <class Log>
void open_for_the_day(bool in_order, Log log) {
  log("opening");
  std::thread payer([=] { transfer(0, 1, in_order, log); });
  std::thread refunder([=] { transfer(1, 0, in_order, log); });
  payer.join();
  refunder.join();
}

}  // namespace bank

// A user's GoogleTest binary, which knows nothing of reweave. BANK_BUG brings its bug back.
#include <gtest/gtest.h>

#include <cstdlib>

#include "bank.h"

TEST(Bank, Transfers) {
  bank::open_for_the_day(std::getenv("BANK_BUG") == nullptr, [](const char* /*event*/) {});
  EXPECT_EQ(bank::accounts[0].balance, 100);
}

TEST(Bank, Opens) { EXPECT_EQ(bank::accounts[1].balance, 100); }

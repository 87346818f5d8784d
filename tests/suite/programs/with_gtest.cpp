#include <gtest/gtest.h>

#include <stdexcept>
#include <thread>

#include "work.h"

TEST(Sample, lost_first) { EXPECT_EQ(sum(1), 2); }
TEST(Sample, lost_second) { EXPECT_EQ(10 * sum(1), 20); }
TEST(Sample, lock_order) { lock_both_ways(); }
TEST(Sample, always_wrong) { EXPECT_EQ(sum(0), 3); }
TEST(Sample, crashes) { crash_in_thread(); }
TEST(Sample, sound) { EXPECT_EQ(sum(0), 2); }
TEST(Sample, no_threads) { EXPECT_EQ(1 + 1, 2); }
TEST(Sample, skipped) { GTEST_SKIP(); }
TEST(Sample, DISABLED_disabled) { FAIL(); }

TEST(Extra, either) {
  const int total = sum(1);
  EXPECT_NE(total, 1);  // when lost
  EXPECT_NE(total, 2);  // when kept
}

TEST(Extra, in_thread) {
  std::thread checker([] { EXPECT_EQ(sum(1), 2) << "counted in a thread"; });
  checker.join();
  sum(0);
}

TEST(Extra, throws) { throw std::runtime_error("no such thing"); }

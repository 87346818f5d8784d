#include <gtest/gtest.h>

#include "lost_update.h"

TEST(Shop, LosesAnUpdate) {
  EXPECT_EQ(reweave::explore([] { lose_an_update(); }).verdict, reweave::Verdict::failure);
}

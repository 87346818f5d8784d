#include <gtest/gtest.h>

#include "two_threads.h"

TEST(Total, LosesNoUpdate) { EXPECT_EQ(add_twice(add_in_two_steps), 2); }

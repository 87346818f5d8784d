// Uses GoogleTest's assertions in a bubble, with the headers in the order that leaves <reweave/gtest.h> out.
#include <reweave/reweave.h>
// Not first.
#include <gtest/gtest.h>

TEST(Bare, AFailedExpectationIsNotLost) {
  const reweave::Result result = reweave::explore([] { EXPECT_EQ(1, 2) << "in the worker"; });
  EXPECT_EQ(result.verdict, reweave::Verdict::failure);
  EXPECT_NE(result.report.find("in the worker"), std::string::npos) << result;
}

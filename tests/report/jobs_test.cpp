// Reports on thread pools and coroutines.
#include "tests/report/hunt.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string place(const std::string& tag) { return line_with("jobs.cpp", "[" + tag + "]"); }

using Jobs = Hunt;

TEST_F(Jobs, TheDecidingOrderIsBetweenTheCoroutinesOwnLines) {
  for (const char* seed : {"1", "2", "3"}) {
    const Result found =
        cli_text("run", {"--seed", seed, "--jobs", "1", "--no-history", "--", program("report/jobs")});
    EXPECT_THAT(found.out, AllOf(HasSubstr("Passes if session takes quota_mutex (" + place("charge") +
                                           ") before another session does (" + place("check") + ")."),
                                 HasSubstr("lock quota_mutex, in session"),
                                 HasSubstr("posted at " + place("start") + ": session")));
  }
}

TEST_F(Jobs, EachSuspendedCoroutineIsListedAtItsAwait) {
  for (const char* name : {"report/jobs", "report/jobs_optimised"}) {
    const auto listed = cli("show", {find({"--", program(name), "stuck"})})["coroutines"];
    ASSERT_EQ(listed.size(), 2) << listed;
    EXPECT_EQ(listed[0]["place"]["where"], place("first wait"));
    EXPECT_EQ(listed[0]["count"], 1);
    EXPECT_EQ(listed[1]["place"]["where"], place("second wait"));
    EXPECT_EQ(listed[1]["count"], 2);
  }
}

TEST_F(Jobs, ACrashInALambdaSaysWhereItWasPosted) {
  EXPECT_THAT(cli_text("show", {find({"--", program("report/jobs"), "lambda"})}).out,
              HasSubstr("posted at " + place("post")));
}

}  // namespace
}  // namespace reweave::test

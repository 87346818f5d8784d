// The clock starts at the real date, and time passes on it.
#include <ctime>

#include "tests/command/fixture.h"

namespace reweave::test {
namespace {

class Date : public ShellTest {
 protected:
  static long printed_by(const Result& result) { return std::stol(result["output"].get<std::string>()); }
};

TEST_F(Date, IsTheRealOneByDefault) {
  const std::time_t before = std::time(nullptr);
  const long seen = printed_by(hunt("-- dates print"));
  EXPECT_GE(seen, before);
  EXPECT_LE(seen, std::time(nullptr) + 2);
}

TEST_F(Date, CanBeSetAndIsReplayed) {
  const Result found = hunt("--start-time 2001-09-09T03:46:40+02:00 -- dates print");
  EXPECT_EQ(found["start_time"], "2001-09-09T01:46:40Z");
  EXPECT_EQ(printed_by(found), 1'000'000'000);
  const std::string id = found["id"];
  EXPECT_EQ(printed_by(shell("reweave replay --json " + id)), 1'000'000'000);
  shell("reweave export --format schedule -o pin " + id);
  EXPECT_EQ(printed_by(shell("reweave replay --json pin -- dates")), 1'000'000'000);
}

TEST_F(Date, StandsBesideTheSeed) {
  EXPECT_THAT(shell("reweave run --runs 1 --seed 5 --start-time 2020-02-29 -- scene good").out,
              HasSubstr("(seed 5, start time 2020-02-29T00:00:00Z)"));
}

TEST_F(Date, ThatDoesNotExistIsRefused) {
  for (const std::string text : {"2021-02-29", "1969-12-31", "2200-01-01", "today", "2020-01-01T10"}) {
    const Result result = hunt("--start-time " + text + " -- scene good");
    EXPECT_EQ(result.exit_code, 2) << text;
    EXPECT_THAT(result.out + result.err, HasSubstr(text));
  }
}

TEST_F(Date, OfEveryFileAgreesWithTheClock) {
  for (const std::string flags : {"", "--start-time 2010-01-01"}) {
    const Result result = hunt(flags + " --without lateness,time-of-day -- dates files");
    EXPECT_EQ(result["verdict"], "pass") << flags << result;
  }
}

TEST_F(Date, AFailureThatOnlyTheRecordedDateCausesIsNotReported) {
  write("valid_from", "0");
  const std::string id = find_bug("--start-time 2010-01-01 -- dates expiring");
  write("valid_from", "1500000000");
  write("fixed", "");
  EXPECT_EQ(shell("reweave verify --json --runs 20 " + id)["verdict"], "pass");
  EXPECT_EQ(hunt("-- dates expiring")["verdict"], "pass");
}

TEST_F(Date, SleepsOvershootAndWorkTakesTimeUnlessTheClockIsStrict) {
  EXPECT_EQ(hunt("--clock relaxed -- dates passing")["verdict"], "pass");
  EXPECT_EQ(hunt("--clock strict -- dates passing")["verdict"], "failure");
}

TEST_F(Date, TimersThatOnlyAReadingSetsApartStillTie) {
  const Result result = hunt("-- dates tie");
  EXPECT_EQ(result["verdict"], "failure") << result;
  EXPECT_EQ(result["late_timers"], 0);
}

TEST_F(Date, ClocksThatLinuxRefusesAreRefused) {
  EXPECT_EQ(shell("dates bad-clocks").exit_code, 0);
  EXPECT_EQ(hunt("-- dates bad-clocks")["verdict"], "pass");
}

}  // namespace
}  // namespace reweave::test

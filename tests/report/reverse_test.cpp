// Going backwards in `reweave debug`.
#include "tests/report/gdb.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string place(const std::string& tag) { return line_with("backwards.cpp", "[" + tag + "]"); }
auto stops_at(const std::string& tag) { return HasSubstr(place(tag) + "\n"); }

class Reverse : public GdbTest {
 protected:
  [[nodiscard]] std::string find_lost_update() const { return find({"--", program("report/backwards")}); }
};

TEST_F(Reverse, AWatchpointStopsBeforeEachWriteAndOutputIsNotRepeated) {
  const Words said = session({find_lost_update()}, {"watch total", "reverse-continue", "print *total",
                                                    "reverse-next 2", "reverse-continue", "continue"});
  EXPECT_THAT(said[0], AllOf(HasSubstr("before main"), HasSubstr("in main\n"), HasSubstr("Assertion")));
  EXPECT_THAT(said[2], AllOf(HasSubstr("Old value = 11\nNew value = 10"), stops_at("write")));
  EXPECT_EQ(said[3], "$1 = 10\n");
  EXPECT_THAT(said[4], stops_at("relock"));
  EXPECT_THAT(said[5], AllOf(HasSubstr("Old value = 10"), stops_at("start")));
  EXPECT_THAT(said[6], HasSubstr("New value = 10"));
  for (std::size_t index = 1; index < said.size(); ++index) {
    EXPECT_THAT(said[index], Not(::testing::ContainsRegex("before main|in main\n|Assertion|SIGABRT")));
  }
}

TEST_F(Reverse, StepsIntoCallsAndOutOfThemPastALongLoop) {
  const Words said = session({find_lost_update()}, {"reverse-step 3", "reverse-finish", "reverse-next 2"});
  EXPECT_THAT(said[1], stops_at("halved"));
  EXPECT_THAT(said[2], stops_at("indirect"));
  EXPECT_THAT(said[3], stops_at("direct"));
}

TEST_F(Reverse, KnowsWhichTurnOfALoopItIsIn) {
  const std::string stop = "break " + place("sum") + " if term == 7";
  const Words said =
      session({find_lost_update(), "--at", "1"},
              {stop, "continue", "continue", "reverse-next 2", "output term", "reverse-continue",
               "output limit", "reverse-next 2", "output term", "reverse-continue"});
  EXPECT_THAT(said[4], stops_at("sum"));
  EXPECT_EQ(said[5], "6");
  EXPECT_THAT(said[6], AllOf(HasSubstr("Breakpoint 1"), stops_at("sum")));
  EXPECT_EQ(said[7], "10");
  EXPECT_EQ(said[9], "6");
  EXPECT_THAT(said[10], HasSubstr("No more reverse-execution history"));
}

TEST_F(Reverse, AsksBeforeItChangesAFileAgain) {
  const std::string id = find({"--", program("report/backwards"), "log"});
  const auto runs_during = [&](const Words& options, const std::string& typed) {
    const std::size_t before = read_file(folder() / "log").size();
    Words arguments{id};
    arguments.insert(arguments.end(), options.begin(), options.end());
    const Result result = cli_text("debug", arguments, {.input = typed});
    EXPECT_THAT(result.out, HasSubstr("and it changes " + folder() / "log")) << result;
    return (read_file(folder() / "log").size() - before) / std::string("ran\n").size();
  };
  const std::size_t refused = runs_during({"--batch", "--ex", "reverse-next", "--ex", "reweave goto 15"}, "");
  EXPECT_EQ(refused, 2);  // One replay checks the recording, and gdb makes the other.
  EXPECT_EQ(runs_during({"--ex", "reweave goto 15"}, "n\n"), refused);
  EXPECT_EQ(runs_during({"--ex", "reweave goto 15"}, "y\n"), refused + 1);
}

}  // namespace
}  // namespace reweave::test

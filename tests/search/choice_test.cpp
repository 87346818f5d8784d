// ChoiceKind::custom has a row in engine/protocol/choice.h and one call of engine::choose, and no other
// code knows of it. These tests follow it through everything that is done with a choice.
#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class NewKindOfChoice : public CampaignTest {
 protected:
  Result find(const std::string& strategy = "portfolio") const {
    Result found = hunt({"--strategy", strategy, "--runs", "5000"}, {"search/faults", "fragile"});
    EXPECT_EQ(found["verdict"], "failure") << found;
    return found;
  }

  std::string pin(const Result& found) const {
    EXPECT_EQ(cli("export", {found["id"], "--format", "schedule", "-o", "bug.schedule"}).exit_code, 0);
    return read_file(folder() / "bug.schedule");
  }

  Result replay_pin() const {
    return cli("replay", {"bug.schedule", "--", program("search/faults"), "fragile"});
  }
};

TEST_F(NewKindOfChoice, IsSearchedByEveryStrategyAndReplayed) {
  for (const char* strategy : {"random", "sticky", "pct", "pos", "surw", "guided", "exhaustive"}) {
    SCOPED_TRACE(strategy);
    expect_replay(find(strategy));
  }
}

TEST_F(NewKindOfChoice, IsShrunkToTheOneDepartureThatMattersAndPinned) {
  for (int seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    const Result found =
        cli("run", arguments({"--strategy", "random", "--runs", "5000"}, {"search/faults", "fragile"}, seed));
    EXPECT_EQ(found["preemptions"], 0);
    const std::string text = pin(found);
    EXPECT_THAT(text, ContainsRegex("\nchoose main.2 custom at 3 take [23] "));
    EXPECT_EQ(text.find("\nchoose"), text.rfind("\nchoose")) << text;
    EXPECT_EQ(replay_pin()["trace_hash"], found["trace_hash"]);
  }
}

TEST_F(NewKindOfChoice, APinCountsItApartFromOtherKinds) {
  std::string text = pin(find());
  write_file(folder() / "bug.schedule", text.erase(text.find("custom at"), sizeof "custom"));
  EXPECT_EQ(replay_pin().exit_code, 3);
}

TEST_F(NewKindOfChoice, IsNotTakenForAnotherKindAtAnyCount) {
  const Result found = find();
  std::string text = pin(found);
  for (int count = 1; count <= 64; ++count)
    text += "choose main.2 stale at " + std::to_string(count) + " take 1\n";
  write_file(folder() / "bug.schedule", text);
  EXPECT_EQ(replay_pin()["trace_hash"], found["trace_hash"]);
}

TEST_F(NewKindOfChoice, IsWordedInTheReport) {
  const std::string report = report_of(find());
  EXPECT_THAT(report, ContainsRegex("CHOOSE\\(4\\) returns [23] +faults.cpp:"));
  EXPECT_THAT(report, HasSubstr("Passes without the custom choice of "));
}

TEST_F(NewKindOfChoice, ExhaustiveSearchTriesEachDepartureAndStatesItsBound) {
  const Words flags{"--strategy", "exhaustive"};
  const Result passed = hunt(flags, {"search/faults", "sturdy"});
  EXPECT_EQ(passed["exhausted"], true) << passed;
  const std::string bound = "at most 1 custom choice in a run";
  EXPECT_THAT(passed.out, HasSubstr(bound));
  EXPECT_THAT(hunt(flags, {"search/orders", "correct"}).out, Not(HasSubstr(bound)));
}

}  // namespace
}  // namespace reweave::test

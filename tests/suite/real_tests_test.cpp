// What the tests of real projects rely on.
#include "tests/suite/fixture.h"

namespace reweave::test {
namespace {

using RealTests = SuiteFixture;

TEST_F(RealTests, ANewFileIsBornOnTheVirtualClock) {
  const Result result = cli(
      "run", with_budget({"--start-time", "2100-01-01T00:00:00Z", "--", program("suite/plain"), "birth"}));
  EXPECT_EQ(result["verdict"], "pass") << result;
}

TEST_F(RealTests, AReplayDoesNotDependOnWhatAnExchangeOverwrites) {
  const Result first = cli("run", {"--runs", "1", "--", program("suite/plain"), "initialise"});
  ASSERT_THAT(cli_text("show", {first["id"], "--steps"}).out, HasSubstr("locked_update"));
  EXPECT_EQ(cli("replay", {first["id"]}, {.environment = {{"SAMPLE", "1"}}})["exact"], true);
}

}  // namespace
}  // namespace reweave::test

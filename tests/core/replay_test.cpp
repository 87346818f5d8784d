#include <rapidcheck.h>

#include <set>

#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Replay = CampaignTest;

TEST_F(Replay, EqualsTheRecordingForGeneratedPrograms) {
  namespace gen = rc::gen;
  const auto script =
      gen::nonEmpty(gen::container<std::string>(gen::elementOf(std::string("abcdefghijklmnopq"))));
  std::set<std::string> verdicts;
  const auto property = [&] {
    Words command = *gen::container<Words>(*gen::element(2U, 3U, 4U), gen::resize(8, script));
    command.insert(command.begin(), "core/interpreter");
    const std::string strategy =
        *gen::element<std::string>("random", "sticky", "pct", "pos", "surw", "guided");
    const std::string clock = *gen::element<std::string>("strict", "relaxed", "late");
    std::filesystem::remove_all(archive());
    const Result run = cli("run", arguments({"--runs", "3", "--record", "all", "--no-shrink", "--keep-going",
                                             "--strategy", strategy, "--clock", clock},
                                            command, *gen::resize(100, gen::inRange(1, 1000))));
    RC_ASSERT(run["deterministic"] == true);
    for (const nlohmann::json& entry : cli("list").json()) {
      const Result recorded = cli("show", {entry["id"]});
      const Result replayed = cli("replay", {entry["id"]});
      for (const char* key : {"verdict", "trace_hash", "steps", "preemptions", "tasks", "output"}) {
        RC_ASSERT(replayed[key].dump() == recorded[key].dump());
      }
      verdicts.insert(recorded["verdict"]);
    }
  };
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 20;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
  EXPECT_THAT(verdicts, ::testing::IsSupersetOf({"pass", "failure"}));
}

TEST_F(Replay, GivesOneHashWhileOtherCampaignsTakeTheCores) {
  const Result found = hunt({"--no-shrink"}, {"core/pool_lost_wakeup"});
  ASSERT_EQ(found["verdict"], "deadlock") << found;
  const Process load(cli_command("run", {"--time", "50s", "--jobs", "2", "--", program("core/std_toolbox")}));
  for (int round = 0; round < 10; ++round) expect_replay(found);
  EXPECT_TRUE(load.running());
}

TEST_F(Replay, ThatDivergesSaysWhereAndIsInconclusive) {
  const Result found = hunt({}, {"core/endings", "by_file", folder() / "switch"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  write_file(folder() / "switch", "");
  const Result replayed = cli_text("replay", {found["id"]});
  EXPECT_EQ(replayed.exit_code, 3);
  EXPECT_THAT(replayed.out,
              AllOf(HasSubstr("INCONCLUSIVE"), HasSubstr("diverged at step "), HasSubstr("expected"),
                    HasSubstr("yield"), HasSubstr("The executable is the recorded one")));
}

TEST_F(Replay, OfAnotherProgramIsNeverAPass) {
  const Result found = hunt({}, {"core/philosophers"});
  const Result replayed = cli_text("replay", {found["id"], "--", program("core/endings"), "alone"});
  EXPECT_EQ(replayed.exit_code, 3);
  EXPECT_THAT(replayed.out, HasSubstr("reweave verify"));
}

}  // namespace
}  // namespace reweave::test

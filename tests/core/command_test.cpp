#include <csignal>
#include <fstream>
#include <set>

#include "tests/core/fixture.h"

namespace reweave::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class Commands : public CampaignTest {
 protected:
  /// The hashes of every run of a campaign.
  std::multiset<std::string> campaign(int seed) const {
    fs::remove_all(archive());
    cli("run", arguments({"--runs", "60", "--record", "all"}, {"core/pool_lost_wakeup_fixed"}, seed));
    std::multiset<std::string> hashes;
    for (const nlohmann::json& entry : cli("list").json())
      hashes.insert(entry["trace_hash"].get<std::string>());
    return hashes;
  }
};

/// The live processes, zombies aside, that have `word` on their command line.
int processes_with(const std::string& word) {
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "cmdline"), line);
    if (line.find(word) != std::string::npos) ++count;
  }
  return count;
}

TEST_F(Commands, OneSeedGivesOneCampaign) {
  const std::multiset<std::string> first = campaign(5);
  EXPECT_EQ(first.size(), 60);
  EXPECT_EQ(campaign(5), first);
  EXPECT_NE(campaign(6), first);
}

TEST_F(Commands, APassStoresItsFirstRunOnly) {
  const Result run = hunt({"--runs", "30"}, {"core/philosophers_fixed"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run["exhausted"], false);
  const nlohmann::json stored = cli("list").json();
  ASSERT_EQ(stored.size(), 1);
  EXPECT_EQ(stored[0]["id"], run["id"]);
}

TEST_F(Commands, JobsShareTheBudget) {
  const Result run = cli("run", {"--runs", "333", "--jobs", "3", "--", program("core/philosophers_fixed")});
  EXPECT_EQ(run["runs"], 333) << run;
}

TEST_F(Commands, AnInterruptKeepsWhatWasFoundAndLeavesNoProcess) {
  const std::string mark = folder() / "mark";
  Process campaign(cli_command("run", {"--json", "--keep-going", "--no-shrink", "--time", "1h", "--jobs", "2",
                                       "--", program("core/endings"), "abort", mark}));
  ASSERT_TRUE(
      eventually([&] { return cli("list", {"--failures"}).out.find("failure") != std::string::npos; }));
  EXPECT_GE(processes_with(mark), 2);
  campaign.signal_group(SIGINT);
  const Result run = campaign.wait();
  EXPECT_EQ(run["interrupted"], true) << run;
  EXPECT_EQ(run["verdict"], "failure");
  EXPECT_TRUE(eventually([&] { return processes_with(mark) == 0; }));
  expect_replay(run);
}

TEST_F(Commands, AnInterruptedSearchIsNotAPass) {
  Process campaign(cli_command("run", {"--json", "--time", "1h", "--", program("core/philosophers_fixed")}));
  ASSERT_TRUE(eventually([&] { return cli("list").out.find("pass") != std::string::npos; }));
  campaign.signal_group(SIGINT);
  const Result run = campaign.wait();
  EXPECT_EQ(run["verdict"], "inconclusive") << run;
  EXPECT_EQ(run.exit_code, 3);
}

TEST_F(Commands, AKilledSupervisorTakesItsWorkersAlong) {
  const std::string mark = folder() / "mark";
  Process campaign(cli_command("run", {"--", program("core/endings"), "endless", mark}));
  ASSERT_TRUE(eventually([&] { return processes_with(mark) >= 3; }));
  kill(campaign.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return processes_with(mark) == 0; }));
}

TEST_F(Commands, TheEnvironmentIsNotStored) {
  const Result found = hunt({}, {"core/philosophers"}, {.environment = {{"API_TOKEN", "hunter2hunter2"}}});
  cli("export", {found["id"], "--format", "schedule", "-o", folder() / "schedule"});
  EXPECT_THAT(
      read_file(folder() / "schedule") + cli("show", {found["id"]}).out + read_file(archive() + "/data.mdb"),
      Not(HasSubstr("hunter2")));
}

TEST_F(Commands, AWrongCallGetsOneLineAndHarmsNothing) {
  const Result found = hunt({}, {"core/philosophers"});
  const std::string stored = cli("list").out;
  const std::string good = program("core/philosophers");
  const std::string setuid = folder() / "setuid";
  fs::copy_file(good, setuid);
  fs::permissions(setuid, fs::perms::set_uid, fs::perm_options::add);
  write_file(folder() / "notes.txt", "words");

  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"run"}, "needs a program"},
           {{"run", good}, "after --"},
           {{"run", "--", folder() / "absent"}, "no such file"},
           {{"run", "--", folder() / "notes.txt"}, "not an executable"},
           {{"run", "--", program("core/static")}, "static"},
           {{"run", "--", setuid}, "setuid"},
           {{"run", "--runs", "0", "--", good}, "--runs"},
           {{"run", "--runs", "-1", "--", good}, "--runs"},
           {{"run", "--jobs", "many", "--", good}, "--jobs"},
           {{"run", "--time", "soon", "--", good}, "--time"},
           {{"run", "--clock", "fast", "--", good}, "relaxed"},
           {{"run", "--strategy", "best", "--", good}, "pct"},
           {{"replay", "ffffffff"}, "ffffffff"},
           {{"show", "ffffffff"}, "ffffffff"}}) {
    const Result refused = cli(words.front(), {words.begin() + 1, words.end()});
    EXPECT_EQ(refused.exit_code, 2) << refused;
    EXPECT_THAT(refused.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(refused.err, '\n'), 1) << refused;
  }
  EXPECT_EQ(cli("list").out, stored);
  expect_replay(found);
}

TEST_F(Commands, AnArchiveThatCannotBeMadeIsRefused) {
  write_file(archive(), "a file");
  const Result refused = hunt({}, {"core/philosophers"});
  EXPECT_EQ(refused.exit_code, 2) << refused;
  EXPECT_THAT(refused.err, HasSubstr(archive()));
  EXPECT_EQ(read_file(archive()), "a file");
}

}  // namespace
}  // namespace reweave::test

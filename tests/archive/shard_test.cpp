// One campaign in shares, and their results put together again.
#include <set>

#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

using Environment = std::map<std::string, std::string>;

class Shards : public ArchiveTest {
 protected:
  /// Runs a campaign into the archive `name`, beside the fixture's own.
  Result search(const std::string& name, const Words& arguments, const Environment& environment = {}) const {
    Words command = {REWEAVE_BINARY, "run", "--json", "--archive", folder() / name, "--jobs", "1"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return run_command(command, {.environment = environment});
  }

  /// The IDs of a passing campaign of 11 runs in all.
  Words passes(const std::string& name, Words arguments, const Environment& environment = {}) const {
    arguments.insert(arguments.end(), {"--runs", "11", "--record", "all", "--", shop_, "agree"});
    const Result result = search(name, arguments, environment);
    EXPECT_EQ(result.exit_code, 0) << result;
    return ids_in(folder() / name);
  }

  const std::string shop_ = program("archive/lock_order");
};

TEST_F(Shards, DivideTheRunsAndTryDifferentSchedules) {
  EXPECT_EQ(passes("1", {"--seed", "5", "--shard", "1/3"}).size(), 4);
  EXPECT_EQ(passes("2", {"--seed", "5", "--shard", "2/3"}).size(), 4);
  EXPECT_EQ(passes("3", {"--seed", "5", "--shard", "3/3"}).size(), 3);
  EXPECT_EQ(cli("merge", {"1", "2", "3"})["added"], 11);

  std::set<int> numbers;
  std::set<std::string> schedules;
  for (const auto& entry : cli("list").json()) {
    numbers.insert(entry.at("run").get<int>());
    schedules.insert(entry.at("trace_hash").get<std::string>());
  }
  EXPECT_THAT(numbers, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  // Shards that repeated each other would have four at most.
  EXPECT_GT(schedules.size(), 4);
}

TEST_F(Shards, AJobArrayGivesTheShardAndTheSeedUnlessFlagsDo) {
  const Environment second_of_three = {{"SLURM_ARRAY_JOB_ID", "77"},
                                       {"SLURM_ARRAY_TASK_ID", "20"},
                                       {"SLURM_ARRAY_TASK_MIN", "10"},
                                       {"SLURM_ARRAY_TASK_MAX", "30"},
                                       {"SLURM_ARRAY_TASK_STEP", "10"}};
  EXPECT_EQ(passes("inferred", {}, second_of_three), passes("named", {"--seed", "77", "--shard", "2/3"}));
  EXPECT_EQ(passes("overridden", {"--shard", "1/1"}, second_of_three).size(), 11);
}

TEST_F(Shards, ThatFindOneBugMergeIntoOneFailureThatReplays) {
  for (const std::string shard : {"1", "2", "3"}) {
    const Result found = search(shard, {"--seed", "1", "--shard", shard + "/3", "--", shop_});
    ASSERT_EQ(found["verdict"], "deadlock") << found;
    const Result packed = run_command(
        {REWEAVE_BINARY, "pack", "--archive", folder() / shard, "-o", folder() / (shard + ".rwv")});
    ASSERT_EQ(packed.exit_code, 0) << packed;
  }
  const nlohmann::json failures = cli("merge", {"1.rwv", "2.rwv", "3.rwv"})["failures"];
  ASSERT_EQ(failures.size(), 1) << failures;
  EXPECT_GE(failures[0]["count"], 3);
  EXPECT_EQ(cli("replay", {failures[0]["id"]})["trace_hash"], failures[0]["trace_hash"]);
}

TEST_F(Shards, AreKeptOffANetworkFileSystem) {
  const Environment on_nfs = {{"LD_PRELOAD", program("archive/faulty_disk.so")}, {"ON_NFS", "1"}};
  EXPECT_TRUE(refused(search("home/archive", {"--shard", "1/2", "--", shop_}, on_nfs), "is on NFS"));
  EXPECT_FALSE(std::filesystem::exists(folder() / "home"));
  EXPECT_EQ(passes("home/archive", {}, on_nfs).size(), 11);
}

TEST_F(Shards, ThatCannotExistAreRefused) {
  for (const char* wrong : {"0/3", "4/3", "1/0", "2", "/", "a/b", "-1/3", "1/3/5"}) {
    EXPECT_TRUE(refused(cli("run", {std::string("--shard=") + wrong, "--", shop_}), "--shard")) << wrong;
  }
  EXPECT_TRUE(refused(cli("run", {"--shard", "1/3", "--runs", "2", "--", shop_}), "among 3 shards"));
}

}  // namespace
}  // namespace reweave::test

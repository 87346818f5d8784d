// Runs that start from a snapshot: that they equal fresh ones, and when there are none.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <set>

#include "tests/support/cli.h"

namespace reweave::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// The programs find the test's own descriptor under this number.
constexpr int kChannel = 9;

class Snapshots : public CliTest {
 protected:
  struct Seen {
    Result result;
    std::set<std::uint64_t> digests;  ///< A run that is repeated for a check adds none.
  };

  [[nodiscard]] Result campaign(Words flags, const Words& command, int channel, Options options = {}) const {
    flags.insert(flags.end(),
                 {"--seed", "1", "--jobs", "1", "--no-history", "--", program("snapshot/" + command[0])});
    flags.insert(flags.end(), command.begin() + 1, command.end());
    flags.push_back(std::to_string(kChannel));
    options.prepare = [channel] {
      channel == kChannel ? fcntl(channel, F_SETFD, 0) : dup2(channel, kChannel);
    };
    return cli("run", flags, options);
  }

  [[nodiscard]] Seen generated(const std::string& name, int seed, bool has_snapshots) const {
    std::array<std::uint64_t, 512> reports{};
    const int file = memfd_create("reports", MFD_CLOEXEC);
    EXPECT_EQ(ftruncate(file, sizeof reports), 0);
    // A freed block holds a key that differs between launches, unless glibc keeps no cache of them.
    Options options{.input = "standard input",
                    .keep_input_open = seed % 4 == 3,
                    .environment = {{"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"}}};
    options.environment[has_snapshots ? "REWEAVE_IS_UNCHANGED" : "REWEAVE_NO_SNAPSHOTS"] = "1";
    options.input += std::string(200, 'x');
    Seen seen{campaign({"--runs", "40", "--start-time", "2031-01-01"}, {name, std::to_string(seed)}, file,
                       options)};
    EXPECT_EQ(pread(file, reports.data(), sizeof reports, 0), sizeof reports);
    close(file);
    seen.digests.insert(reports.begin() + 1, reports.end());
    return seen;
  }

  /// Returns how many runs were restored.
  [[nodiscard]] int expect_same_runs(const std::string& name, int seed) const {
    SCOPED_TRACE(name + " " + std::to_string(seed));
    const Seen fresh = generated(name, seed, false);
    const Seen fast = generated(name, seed, true);
    EXPECT_EQ(fresh.result["verdict"], "pass") << fresh.result;
    EXPECT_EQ(fresh.result["restored_runs"], 0);
    EXPECT_GT(fresh.digests.size(), 20);
    EXPECT_EQ(fast.result["verdict"], "pass") << fast.result;
    EXPECT_EQ(fast.result["caveats"], fresh.result["caveats"]);
    EXPECT_EQ(fast.result["distinct_schedules"], fresh.result["distinct_schedules"]);
    EXPECT_EQ(fast.digests, fresh.digests);
    return fast.result["restored_runs"];
  }

  /// Also sets `set_ups_`.
  Result scene(const std::string& name, const Words& flags = {"--runs", "60"}, const Options& options = {}) {
    const int counter = memfd_create("set-ups", MFD_CLOEXEC);
    EXPECT_EQ(ftruncate(counter, sizeof set_ups_), 0);
    Result result = campaign(flags, {"scenes", name}, counter, options);
    EXPECT_EQ(pread(counter, &set_ups_, sizeof set_ups_, 0), sizeof set_ups_);
    close(counter);
    return result;
  }

  int set_ups_ = 0;
};

TEST_F(Snapshots, ARestoredRunEqualsAFreshOne) {
  constexpr int kPrograms = 12;
  int restored = 0;
  for (int seed = 1; seed <= kPrograms; ++seed) restored += expect_same_runs("generated", seed);
  EXPECT_GT(restored, kPrograms * 15);
}

TEST_F(Snapshots, ARestoredRunOfAnInstrumentedBuildEqualsAFreshOne) {
  EXPECT_GT(expect_same_runs("generated_instrumented", 1) + expect_same_runs("generated_instrumented", 2),
            20);
}

TEST_F(Snapshots, ALargeSetUpIsSharedButNotByAllRuns) {
  const Result result = scene("fixture");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_GT(result["restored_runs"], 50);
  // The first run, its repeat and a check are fresh too.
  EXPECT_GE(set_ups_, 5);
  EXPECT_LE(set_ups_, 8);
}

TEST_F(Snapshots, APipeOfTheSetUpIsNewInEachRun) {
  const Result result = scene("fixture_with_pipe");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_THAT(result["caveats"], IsEmpty());
  EXPECT_LE(set_ups_, 8);
}

TEST_F(Snapshots, MemoryOfTheSetUpIsGoneOnceItIsUnmapped) {
  const Result result = scene("fixture_unmapped_early", {"--no-shrink"});
  EXPECT_EQ(result["verdict"], "failure") << result;
  EXPECT_THAT(result.out, HasSubstr("SIGSEGV"));
}

TEST_F(Snapshots, ACallThatCannotBeUndoneForksButStillSharesTheSetUp) {
  const Result result = scene("fixture_with_limit");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_THAT(result["caveats"], IsEmpty());
  EXPECT_EQ(result["restored_runs"], 0);
  EXPECT_EQ(result["fork_reason"], "system-call " + std::to_string(SYS_prlimit64));
  EXPECT_LE(set_ups_, 8);
}

TEST_F(Snapshots, ShrinkingSharesALargeSetUp) {
  scene("fixture_with_bug", {}, {.environment = {{"REWEAVE_NO_SNAPSHOTS", "1"}}});
  const int unshared = set_ups_;
  const Result result = scene("fixture_with_bug", {});
  EXPECT_EQ(result["verdict"], "failure") << result;
  EXPECT_EQ(result["preemptions"], 1);
  // Each result is still confirmed in a fresh process.
  EXPECT_LE(set_ups_, unshared * 2 / 3);
}

TEST_F(Snapshots, AProgramHasOnlyTheChildrenThatItStarts) {
  const Result alone = scene("no_child");
  EXPECT_EQ(alone["verdict"], "pass") << alone;
  EXPECT_GT(alone["restored_runs"], 50);
  const Result parent = scene("child");
  EXPECT_EQ(parent["verdict"], "pass") << parent;
  EXPECT_EQ(parent["restored_runs"], 0);
}

TEST_F(Snapshots, TheKernelsRandomIdentifierRepeats) {
  const Result result = scene("uuid");
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_EQ(result["deterministic"], true);
  EXPECT_GT(result["restored_runs"], 50);
}

TEST_F(Snapshots, ARunThatDiffersFromAFreshOneEndsThem) {
  for (const char* name : {"fails_when_restored", "differs_when_restored"}) {
    const Result result = scene(name);
    EXPECT_EQ(result["verdict"], "pass") << result;
    EXPECT_EQ(result["runs"], 60);
    EXPECT_EQ(result["restored_runs"], 0);
    EXPECT_EQ(result["fork_reason"], "mismatch");
    EXPECT_THAT(result["caveats"].get<Words>(), Contains(HasSubstr("began again without snapshots")));
  }
}

class LongRuns : public CliTest {
 protected:
  [[nodiscard]] Result hunt(int seed, int runs, const std::string& name,
                            const std::string& scene = "") const {
    return cli("run", {"--seed", std::to_string(seed), "--runs", std::to_string(runs), "--jobs", "1",
                       "--no-history", "--no-shrink", "--", program("snapshot/" + name), scene});
  }
};

TEST_F(LongRuns, BusyLocksDoNotDrownABug) {
  for (int seed = 1; seed <= 4; ++seed)
    EXPECT_EQ(hunt(seed, 20, "scenes", "drowned")["verdict"], "failure") << seed;
}

TEST_F(LongRuns, AFinishedOnceMakesNoStep) { EXPECT_LT(hunt(1, 1, "scenes", "finished_once")["steps"], 50); }

TEST_F(LongRuns, BugsOfFourPreemptionsAreFound) {
  for (const char* name : {"elimination_stack", "baskets_queue"})
    EXPECT_EQ(hunt(1, 100'000, name)["verdict"], "failure") << name;
}

}  // namespace
}  // namespace reweave::test

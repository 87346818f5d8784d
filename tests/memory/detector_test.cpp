#include <sstream>

#include "tests/memory/fixture.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

/// The parameter is the end of a program's name, which says what compiled it.
class Detector : public InstrumentedTest, public ::testing::WithParamInterface<std::string> {
 protected:
  static Words bug(const std::string& name) { return {program("memory/bugs" + GetParam()), name}; }
  static std::string correct() { return program("memory/correct" + GetParam()); }

  static Words correct_scenarios() {
    Words names;
    std::istringstream lines(run_command({correct()}).out);
    for (std::string name; std::getline(lines, name);) names.push_back(name);
    EXPECT_GT(names.size(), 10);
    return names;
  }

  void expect_verdict(const std::string& verdict, const Words& names) const {
    for (const std::string& name : names) {
      const Result found = run(bug(name), {"--runs", "5000", "--no-shrink"});
      EXPECT_EQ(found["verdict"], verdict) << name << "\n" << found;
      EXPECT_EQ(found.exit_code, 1) << name;
      expect_replay(found);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Compilers, Detector, ::testing::Values("", "_clang"),
                         [](const auto& suffix) { return suffix.param.empty() ? "default" : "clang"; });

TEST_P(Detector, PassesCorrectPrograms) {
  for (const std::string& name : correct_scenarios()) {
    const Result result = run({correct(), name}, {"--runs", "40"});
    EXPECT_EQ(result["verdict"], "pass") << name << "\n" << result;
    EXPECT_EQ(result["level"], "instrumented") << name;
    EXPECT_EQ(result["deterministic"], true) << name << "\n" << result;
    EXPECT_LT(result["steps"], 10000) << name << " drowns its trace";
  }
}

TEST_P(Detector, AProgramRunsByItself) {
  for (const char* name :
       {"atomics_of_every_size", "futures", "exceptions", "concurrent_queue", "annotations"}) {
    const Result result = run_command({correct(), name});
    EXPECT_EQ(result.exit_code, 0) << name << "\n" << result;
  }
}

TEST_P(Detector, FindsRaces) {
  expect_verdict("race",
                 {"race_under_contention", "relaxed_flag", "plain_write_of_an_atomic", "copy_against_fill",
                  "free_against_read", "polled_flag", "system_call_against_read", "shared_text_buffer",
                  "shared_string_stream", "count_without_acquire", "annotation_too_late"});
}

TEST_P(Detector, AFailedExchangeOrdersOnlyTheAtomicsOfAReleasedNode) {
  expect_verdict("race", {"plain_behind_failed_exchange", "unreleased_behind_failed_exchange",
                          "atomic_beside_failed_exchange"});
}

TEST_P(Detector, FindsUsesOfFreedMemory) {
  expect_verdict("use-after-free", {"large_block_after_free", "old_block_after_realloc", "lock_after_free",
                                    "print_after_free", "send_after_free"});
  EXPECT_THAT(run(bug("atomic_after_free"))["verdict"], ::testing::AnyOf("use-after-free", "race"));
}

TEST_P(Detector, SwitchesAtAtomicsOfEverySize) {
  expect_verdict("failure", {"lost_update_8", "lost_update_16", "lost_update_32", "lost_update_64",
                             "lost_update_128", "aba"});
}

TEST_P(Detector, ShowsBothStacksTheVariableAndTheLocks) {
  const Result found = run(bug("wrong_lock"));
  EXPECT_THAT(finding(found, "data race"),
              AllOf(HasSubstr("[counter]"), HasSubstr("// bump"), HasSubstr("// second caller")));
  EXPECT_THAT(finding(found, "earlier write"), AllOf(HasSubstr("// bump"), HasSubstr("// first caller")));
  EXPECT_THAT(finding(found, "held a lock", 0), HasSubstr("// second lock"));
  EXPECT_THAT(finding(found, "held a lock", 1), HasSubstr("// first lock"));
}

TEST_P(Detector, ShowsWhereRacyMemoryWasAllocated) {
  const Result found = run(bug("write_under_read_lock"));
  EXPECT_THAT(finding(found, "allocated the block (4 bytes"), HasSubstr("// allocation"));
  EXPECT_THAT(finding(found, "held a read lock"), HasSubstr("shared_lock"));
}

TEST_P(Detector, ShowsTheUseTheFreeAndTheAllocation) {
  const Result used = run(bug("read_after_free"));
  EXPECT_EQ(used["verdict"], "use-after-free");
  EXPECT_THAT(finding(used, "read of freed memory"), HasSubstr("// read block"));
  EXPECT_THAT(finding(used, "freed it"), HasSubstr("// delete block"));
  EXPECT_THAT(finding(used, "allocated the block (32 bytes; this is byte 16)"), HasSubstr("// new block"));

  const Result twice = run(bug("double_free"));
  EXPECT_EQ(twice["verdict"], "use-after-free");
  EXPECT_THAT(finding(twice, "double free"), HasSubstr("// second free"));
  EXPECT_THAT(finding(twice, "freed it"), HasSubstr("// first free"));
}

TEST_P(Detector, AnEndlessLoopIsAHangWithItsLine) {
  for (const std::string kind : {"spin", "poll"}) {
    const Result found = run(bug("endless_" + kind), {"--hang-timeout", "50ms"});
    EXPECT_EQ(found["verdict"], "hang") << found;
    EXPECT_THAT(found["waits"].dump(), HasSubstr("// endless " + kind));
    EXPECT_LT(found["steps"], 1000);
    expect_replay(found);
  }
}

TEST_P(Detector, OtherEndlessLoopsLeaveShortTraces) {
  const Result counting = run(bug("endless_count"), {"--max-steps", "500000", "--no-shrink"});
  EXPECT_EQ(counting["verdict"], "hang") << counting;
  EXPECT_THAT(finding(counting, "the only task"), HasSubstr("// endless count"));
  EXPECT_LT(counting["steps"], 2000);
  expect_replay(counting);

  const Result crossed = run(bug("crossed_spin_locks"), {"--hang-timeout", "50ms", "--no-shrink"});
  EXPECT_EQ(crossed["verdict"], "hang") << crossed;
  EXPECT_THAT(crossed["waits"].dump(), HasSubstr("// inner lock"));
  EXPECT_LT(crossed["steps"], 10000);
}

TEST_P(Detector, AccessesThatRacedBecomeSwitchPoints) {
  const Result found = run(bug("plain_lost_update"), {"--races", "off"});
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_THAT(found["findings"].dump(), Not(HasSubstr("data race")));
  expect_replay(found);
}

using Oracle = InstrumentedTest;

// The oracle takes each load to read the latest store.
TEST_F(Oracle, AgreesThatThereIsNoRace) {
  const Result result =
      run({program("memory/oracle"), "safe"}, {"--runs", "200", "--strategy", "random", "--memory", "sc"});
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_GT(result["distinct_schedules"], 190);
}

TEST_F(Oracle, AgreesOnEachRace) {
  const Result result =
      run({program("memory/oracle"), "racy"},
          {"--runs", "600", "--strategy", "random", "--keep-going", "--no-shrink", "--memory", "sc"},
          // The oracle's own records are shared without hooks, and would be presumed to order the tasks.
          {.environment = {{"REWEAVE_NO_TRAPS", "1"}}});
  int races = 0;
  for (const nlohmann::json& failure : result["failures"]) {
    EXPECT_EQ(failure["verdict"], "race") << "the detector missed a race: " << failure;
    races += failure["count"].get<int>();
  }
  EXPECT_GT(races, 550);
}

using Abseil = InstrumentedTest;

TEST_F(Abseil, LocksAreSeenInALibraryWithoutAnnotations) {
  for (const char* name : {"mutexes", "conditions", "events"}) {
    const Result result = run({program("memory/abseil"), name}, {"--runs", "100"});
    EXPECT_EQ(result["verdict"], "pass") << name << "\n" << result;
  }
  const Result race = run({program("memory/abseil"), "write_under_read_lock"});
  EXPECT_THAT(finding(race, "held a read lock"), HasSubstr("ReaderMutexLock"));
  const Result lost = run({program("memory/abseil"), "lost_update"});
  EXPECT_EQ(lost["verdict"], "failure") << lost;
  expect_replay(lost);
}

using Library = InstrumentedTest;

TEST_F(Library, SeesAtomicsAndMemory) {
  const Result result = run_command({program("memory/bubbles")}, {.directory = folder().path()});
  EXPECT_EQ(result.out,
            "primitives: pass\nwait: pass\nstatics: pass\nsleep: race\nlost update: failure\n"
            "freed: use-after-free\n")
      << result;
}

}  // namespace
}  // namespace reweave::test

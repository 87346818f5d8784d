#include <cstdio>

#include "tests/memory/fixture.h"
#include "tests/memory/programs/litmus_model.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class WeakMemory : public InstrumentedTest {
 protected:
  [[nodiscard]] Result run_scenario(const std::string& name, Words flags = {}) const {
    return run({program("memory/weak"), name}, std::move(flags));
  }
};

TEST_F(WeakMemory, AStaleReadIsExplainedReplayedAndPinned) {
  const Result found = run_scenario("message_passing");
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_THAT(finding(found, "stale read: this relaxed load saw 7 [x]"), HasSubstr("// load value"));
  EXPECT_THAT(finding(found, "wrote that value, in this relaxed store"), HasSubstr("// first value"));
  EXPECT_THAT(finding(found, "had since written -8, in this relaxed store"), HasSubstr("// second value"));
  finding(found, "x86 cannot do this");
  expect_replay(found);

  ASSERT_EQ(cli("export", {found["id"], "--format", "schedule", "-o", "stale.schedule"}).exit_code, 0);
  EXPECT_THAT(read_file(folder() / "stale.schedule"), HasSubstr("stale"));
  const Words pinned{"stale.schedule", "--", program("memory/weak"), "message_passing"};
  EXPECT_EQ(cli("replay", pinned)["verdict"], "failure");
}

TEST_F(WeakMemory, AStoreBufferIsEnoughForSome) {
  const Result found = run_scenario("store_buffering");
  EXPECT_THAT(finding(found, "stale read: this acquire load saw the initial value, 0"),
              HasSubstr("// load "));
  EXPECT_THAT(finding(found, "had since written 1, in this release store"), HasSubstr("// store "));
  finding(found, "x86 can do this");
}

TEST_F(WeakMemory, StoresMayTakeEffectOutOfOrder) {
  const Result found = run_scenario("crossed_stores");
  finding(found, "reordered store: this release store of 2");
  finding(found, "x86 cannot do this");
  expect_replay(found);
}

TEST_F(WeakMemory, AWeakExchangeMayFail) {
  const Result found = run_scenario("weak_exchange");
  EXPECT_THAT(finding(found, "spurious failure"), HasSubstr("// weak exchange"));
  expect_replay(found);
}

TEST_F(WeakMemory, CanBeTurnedOff) {
  for (const char* name : {"store_buffering", "message_passing", "crossed_stores", "weak_exchange"})
    EXPECT_EQ(run_scenario(name, {"--memory", "sc", "--runs", "300"})["verdict"], "pass") << name;
  EXPECT_THAT(run_scenario("spin", {"--memory", "tso"}).err, AllOf(HasSubstr("--memory"), HasSubstr("sc")));
}

TEST_F(WeakMemory, CorrectProgramsPass) {
  for (const char* name : {"fences", "membarrier", "spin", "sleep", "file", "ignored_order", "mixed_sizes"}) {
    const Result result = run_scenario(name, {"--runs", "400"});
    EXPECT_EQ(result["verdict"], "pass") << name << "\n" << result;
  }
}

TEST_F(WeakMemory, ExhaustiveSearchLeavesItToItsRandomRuns) {
  const Result proved = run_scenario("fences", {"--strategy", "exhaustive"});
  EXPECT_EQ(proved["exhausted"], true) << proved;
  EXPECT_THAT(proved.out, HasSubstr("sequential consistency"));
  for (const Words& bound : {Words{}, Words{"--max-spurious-wakeups", "0"}}) {
    Words flags{"--strategy", "exhaustive"};
    flags.insert(flags.end(), bound.begin(), bound.end());
    const Result found = run_scenario("store_buffering", flags);
    EXPECT_EQ(found["verdict"], "failure") << found;
    EXPECT_EQ(found["exhausted"], false);
  }
}

TEST_F(WeakMemory, AgreesWithTheAxioms) {
  const Result result =
      run_command({program("memory/litmus"), "1", "40", "2500"}, {.directory = folder().path()});
  int reached = 0;
  int allowed = 0;
  ASSERT_EQ(
      std::sscanf(result.out.c_str(), "0 forbidden, %d weak outcomes reached of %d", &reached, &allowed), 2)
      << result;
  EXPECT_GT(allowed, 20);
  EXPECT_GT(reached, allowed / 2);
}

/// The verdicts are those that the literature gives these tests.
TEST(AxiomaticModel, KnowsTheClassicTests) {
  constexpr auto kLoad = litmus::Kind::load;
  constexpr auto kStore = litmus::Kind::store;
  const auto allows = [](litmus::Test test, int store_order, int load_order, litmus::Outcome outcome) {
    for (litmus::Operation& operation : test)
      operation.order = operation.kind == kStore ? store_order : load_order;
    return litmus::Model(test).allowed.contains(outcome);
  };
  const auto verdicts = [&](const litmus::Test& test, litmus::Outcome reads, std::uint8_t x, std::uint8_t y) {
    reads[litmus::kMostOperations] = x;
    reads.back() = y;
    return std::array{allows(test, __ATOMIC_RELAXED, __ATOMIC_RELAXED, reads),
                      allows(test, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE, reads),
                      allows(test, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, reads)};
  };
  using Verdicts = std::array<bool, 3>;
  const litmus::Test store_buffering{{0, kStore, 0}, {0, kLoad, 1}, {1, kStore, 1}, {1, kLoad, 0}};
  EXPECT_EQ(verdicts(store_buffering, {}, 1, 3), (Verdicts{true, true, false}));
  const litmus::Test message_passing{{0, kStore, 0}, {0, kStore, 1}, {1, kLoad, 1}, {1, kLoad, 0}};
  EXPECT_EQ(verdicts(message_passing, {0, 0, 2, 0}, 1, 2), (Verdicts{true, false, false}));
  const litmus::Test independent_reads{{0, kStore, 0}, {1, kStore, 1}, {2, kLoad, 0},
                                       {2, kLoad, 1},  {3, kLoad, 1},  {3, kLoad, 0}};
  EXPECT_EQ(verdicts(independent_reads, {0, 0, 1, 0, 2, 0}, 1, 2), (Verdicts{true, true, false}));
  const litmus::Test reads_going_back{{0, kStore, 0}, {1, kLoad, 0}, {1, kLoad, 0}};
  EXPECT_EQ(verdicts(reads_going_back, {0, 1, 0}, 1, 0), (Verdicts{false, false, false}));
}

}  // namespace
}  // namespace reweave::test

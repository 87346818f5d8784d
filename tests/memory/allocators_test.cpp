#include "tests/memory/fixture.h"

namespace reweave::test {
namespace {

/// The parameter is the allocator's library.
class Allocator : public InstrumentedTest, public ::testing::WithParamInterface<std::string> {
 protected:
  [[nodiscard]] Result run_scenario(const std::string& name) const {
    return run({program("memory/" + GetParam()), name}, {"--runs", "5", "--no-shrink"});
  }
};

INSTANTIATE_TEST_SUITE_P(Libraries, Allocator, ::testing::Values("tcmalloc_minimal", "mimalloc", "jemalloc"),
                         [](const auto& library) { return library.param; });

TEST_P(Allocator, AReusedBlockIsNoRace) {
  const Result result = run_scenario("separate_blocks");
  EXPECT_EQ(result["verdict"], "pass") << result;
}

TEST_P(Allocator, AFreedBlockIsWatched) {
  for (const char* name : {"after_delete", "after_own_free"}) {
    const Result found = run_scenario(name);
    EXPECT_EQ(found["verdict"], "use-after-free") << name << "\n" << found;
    EXPECT_THAT(finding(found, "allocated the block (256 bytes"), ::testing::HasSubstr(name));
  }
}

TEST_P(Allocator, ItsLocksOrderNothing) {
  const Result found = run_scenario("race_beside_allocator");
  EXPECT_THAT(finding(found, "data race"), ::testing::HasSubstr("[shared]"));
}

}  // namespace
}  // namespace reweave::test

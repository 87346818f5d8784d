#include <gnu/libc-version.h>

#include <sstream>

#include "tests/support/cli.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

class Toolchain : public CliTest {
 protected:
  Result explore(const std::string& name, const Words& arguments = {}, const Options& options = {}) const {
    Words words{"--seed", "1", "--runs", "40", "--jobs", "1", "--", program("toolchains/" + name)};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return cli("run", words, options);
  }

  void expect_pass(const std::string& name, const Words& arguments = {}) const {
    const Result result = explore(name, arguments);
    EXPECT_EQ(result["verdict"], "pass") << result;
    EXPECT_EQ(result["runs"], 40) << result;
  }

  void expect_exact_replay(const std::string& id) const {
    const Result replayed = cli("replay", {id});
    EXPECT_EQ(replayed["verdict"], "failure") << replayed;
    EXPECT_EQ(replayed["exact"], true) << replayed;
  }
};

/// The parameter is a build of standard_library.cpp.
class StandardLibrary : public Toolchain, public ::testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Builds, StandardLibrary,
                         ::testing::Values("standard_library", "instrumented", "static_runtime"),
                         [](const auto& build) { return build.param; });

TEST_P(StandardLibrary, CorrectUsesPass) {
  std::istringstream names(run_command({program("toolchains/" + GetParam())}).out);
  int count = 0;
  for (std::string name; names >> name; ++count) {
    SCOPED_TRACE(name);
    expect_pass(GetParam(), {name});
  }
  EXPECT_GE(count, 28);
}

TEST_F(Toolchain, AWaitOrdersOnlyWhatCameBeforeItsCountDown) {
  EXPECT_EQ(explore("latch_race")["verdict"], "race");
}

TEST_F(Toolchain, WideAtomicsWorkWithoutLibatomic) { expect_pass("wide_atomic"); }

TEST_F(Toolchain, AProgramMayUseBoostFiberItself) { expect_pass("own_boost"); }

TEST_F(Toolchain, TheEngineSharesNoLibraryWithTheProgram) {
  const Result found = explore("same_names");
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_THAT(found.out, HasSubstr("exit status 3"));
  expect_exact_replay(found["id"]);
}

TEST_F(Toolchain, APlugInMayBringTheOnlyCxxRuntime) {
  expect_pass("plugin_loader", {program("toolchains/libtoolchains_plugin.so")});
}

TEST_F(Toolchain, TrappedCallsAreCancellationPointsAsInGlibc) {
  EXPECT_EQ(run_command({program("toolchains/cancellation")}).exit_code, 0);
  expect_pass("cancellation");
}

TEST_F(Toolchain, ExitWaitsForAStreamIfGlibcDoes) {
  expect_pass("exit_with_streams", {"write"});
  const Result stuck = explore("exit_with_streams", {"read"});
  EXPECT_EQ(stuck["verdict"], __GLIBC_PREREQ(2, 38) ? "deadlock" : "pass") << stuck;
}

TEST_F(Toolchain, GlibcsOwnRandomNumbersFollowTheSeed) {
  const Result found = explore("glibc_random");
  ASSERT_EQ(found["verdict"], "failure") << found;
  EXPECT_EQ(cli("replay", {found["id"]})["output"], found["output"]);
  expect_exact_replay(found["id"]);
}

TEST_F(Toolchain, TemporaryNamesDoNotFollowTheSeed) {
  const auto name = [this] {
    return cli("run", {"--seed", "1", "--start-time", "2000-01-01T00:00:00Z", "--no-history", "--",
                       program("toolchains/glibc_random"), "name"})["output"];
  };
  EXPECT_NE(name(), name());
}

TEST_F(Toolchain, GlibcsOwnRandomNumbersFollowTheSeedInABubble) {
  const Result found =
      run_command({program("toolchains/random_bubble")},
                  {.environment = {{"REWEAVE_ARCHIVE", archive()}}, .directory = folder().path()});
  ASSERT_NE(found.out, "") << found;
  expect_exact_replay(found.out);
}

TEST_F(Toolchain, AGlibcThatWorksDifferentlyIsRefusedByItsVersion) {
  const auto with_changed = [&](const std::string& subject) {
    return cli_text("run", {"--runs", "2", "--", program("toolchains/with_other_glibc")},
                    {.environment = {{"CHANGED", subject}}});
  };
  EXPECT_EQ(with_changed("nothing").exit_code, 0);
  for (const std::string subject : {"mutexes", "read-write locks", "condition variables", "barriers"}) {
    const Result refused = with_changed(subject);
    EXPECT_EQ(refused.exit_code, 2) << refused;
    EXPECT_EQ(refused.out, "");
    EXPECT_EQ(refused.err, std::string("reweave: glibc ") + gnu_get_libc_version() +
                               " is not supported: its " + subject + " do not work as reweave expects\n");
  }
}

TEST_F(Toolchain, ARefusalIsNotTakenForTheProgramsOwnStatus) {
  const std::string refused_program = program("toolchains/with_other_glibc");
  for (const Words& command : {Words{"--", "sh", "-c", "\"$0\"; true", refused_program},
                               Words{"--", program("toolchains/parent"), refused_program}}) {
    const Result refused = cli_text("run", command, {.environment = {{"CHANGED", "barriers"}}});
    EXPECT_EQ(refused.exit_code, 2) << refused;
    EXPECT_THAT(refused.err, HasSubstr("is not supported: its barriers"));
  }
}

}  // namespace
}  // namespace reweave::test

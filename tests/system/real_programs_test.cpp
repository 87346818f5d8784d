// Programs and libraries that were written with no thought of reweave.
#include <random>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;
using RealPrograms = SystemTest;

struct Tool {
  std::vector<std::string> command;
  int lines;  ///< Enough to give it work for several threads.
};

class Tools : public SystemTest, public ::testing::WithParamInterface<Tool> {};

TEST_P(Tools, GiveTheNativeBytesAndReplay) {
  Options options{.environment = {{"LC_ALL", "C"}}};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c)
  for (int line = 0; line < GetParam().lines; ++line)
    options.input += std::to_string(random() % 100'000) + "\n";
  const Result native = run_command(GetParam().command, options);
  ASSERT_EQ(native.exit_code, 0) << native.err;

  const Result run = hunt({"--runs", "3", "--record", "all"}, GetParam().command, options);
  expect_replayable(run, "pass", {.environment = options.environment});
  EXPECT_GT(run["tasks"], 1);
  const nlohmann::json recordings = cli("list").json();
  EXPECT_GT(recordings.size(), 1);
  for (const nlohmann::json& recording : recordings)
    EXPECT_TRUE(cli_text("show", {recording["id"], "--output"}).out == native.out) << recording;
}

INSTANTIATE_TEST_SUITE_P(Debian, Tools,
                         ::testing::Values(Tool{{"pigz", "-1", "-n", "-p", "3", "-b", "32"}, 40'000},
                                           Tool{{"pbzip2", "-1", "-p3", "-b1", "-c"}, 40'000},
                                           Tool{{"xz", "-0", "-T3", "--block-size=64KiB"}, 40'000},
                                           Tool{{"zstd", "-1", "-T3", "-B512KiB", "-c"}, 200'000},
                                           Tool{{"sort", "--parallel=3", "-S", "64M"}, 140'000}),
                         [](const auto& tool) { return tool.param.command[0]; });

TEST_F(RealPrograms, AsioServesClientsOnOnePortInParallelRuns) {
  const Result run = hunt({"--runs", "60", "--jobs", "2"}, {program("system/asio_echo")});
  expect_replayable(run, "pass");
  EXPECT_EQ(run["tasks"], 6);
}

TEST_F(RealPrograms, LevelDbKeepsItsDataOnDisk) {
  const Result run = hunt({"--runs", "6", "--jobs", "2"}, {program("system/leveldb_on_disk")});
  expect_replayable(run, "pass");
  EXPECT_EQ(run["tasks"], 4);
}

TEST_F(RealPrograms, AbseilMutex) {
  expect_replayable(hunt({"--runs", "100"}, {program("system/abseil_mutex")}), "pass");
  expect_replayable(hunt({"--no-shrink"}, {program("system/abseil_mutex"), "lose"}), "failure");
}

TEST_F(RealPrograms, OpenMp) {
  const Result run = hunt({"--runs", "100"}, {program("system/openmp_loop")});
  expect_replayable(run, "pass");
  EXPECT_GE(run["tasks"], 4);
  const Result stuck = hunt({"--no-shrink"}, {program("system/openmp_loop"), "deadlock"});
  expect_replayable(stuck, "deadlock");
  EXPECT_THAT(report_of(stuck), HasSubstr("openmp_loop.cpp"));
}

TEST_F(RealPrograms, GoogleTestWithDeathTests) {
  const std::string binary = program("system/plain_gtest");
  const Result correct = hunt({"--runs", "6", "--hang-timeout", "20s"}, {binary, "--gtest_filter=Correct*"});
  expect_replayable(correct, "pass");
  EXPECT_THAT(output_of(correct), HasSubstr("[  PASSED  ] 4 tests"));
  const Result flaky = hunt({}, {binary, "--gtest_filter=Flaky.*"});
  expect_replayable(flaky, "failure");
  EXPECT_THAT(output_of(flaky), HasSubstr("[  FAILED  ] Flaky.Counts"));
  const Result wrong =
      hunt({"--no-shrink", "--hang-timeout", "20s"}, {binary, "--gtest_filter=WrongDeathTest.*"});
  expect_replayable(wrong, "failure");
  EXPECT_THAT(output_of(wrong), HasSubstr("failed to die"));
}

TEST_F(RealPrograms, ALibraryConstructorStartsAThread) {
  const Result run = hunt({"--runs", "20"}, {program("system/early")});
  expect_replayable(run, "pass");
  EXPECT_EQ(run["tasks"], 2);
  EXPECT_THAT(output_of(run), HasSubstr("answer 42 after 60 s"));
  EXPECT_EQ(output_of(hunt({"--runs", "1"}, {program("system/early")})), output_of(run));
}

}  // namespace
}  // namespace reweave::test

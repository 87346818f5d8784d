// Programs and libraries that were written with no thought of reweave.
#include <random>

#include "tests/system/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;
using RealPrograms = SystemTest;

struct Tool {
  std::string name;
  std::string arguments;
  int lines;  ///< Enough to give it work for several threads.
};

void PrintTo(const Tool& tool, std::ostream* out) { *out << tool.name; }

class Tools : public SystemTest, public ::testing::WithParamInterface<Tool> {};

TEST_P(Tools, GiveTheNativeBytesAndReplay) {
  std::string input;
  std::mt19937 random(1);
  for (int line = 0; line < GetParam().lines; ++line) input += std::to_string(random() % 100'000) + "\n";
  write_file(folder() / "in", input);
  const std::string out = folder() / "out";
  const Words command{"sh", "-c", "LC_ALL=C " + GetParam().name + " " + GetParam().arguments + " <in >out"};
  ASSERT_EQ(run_command(command, {.directory = folder().path()}).exit_code, 0);
  const std::string native = read_file(out);

  for (const char* seed : {"1", "2"}) {
    std::filesystem::remove(out);
    const Result run = cli("run", {"--runs", "1", "--seed", seed, "--", command[0], command[1], command[2]});
    EXPECT_GT(run["tasks"], 1);
    EXPECT_TRUE(read_file(out) == native);
    std::filesystem::remove(out);
    expect_replayable(run, "pass");
    EXPECT_TRUE(read_file(out) == native);
  }
}

INSTANTIATE_TEST_SUITE_P(Debian, Tools,
                         ::testing::Values(Tool{"pigz", "-1 -n -p 3 -b 32", 40'000},
                                           Tool{"pbzip2", "-1 -p3 -b1 -c", 40'000},
                                           Tool{"xz", "-0 -T3 --block-size=64KiB", 40'000},
                                           Tool{"zstd", "-1 -T3 -B512KiB -c", 200'000},
                                           Tool{"sort", "--parallel=3 -S 64M", 132'000}),
                         [](const auto& tool) { return tool.param.name; });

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
  const Result correct =
      hunt({"--runs", "6", "--record", "all", "--hang-timeout", "20s"}, {binary, "--gtest_filter=Correct*"});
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
  const Result run = hunt({"--runs", "20", "--record", "all"}, {program("system/early")});
  expect_replayable(run, "pass");
  EXPECT_EQ(run["tasks"], 2);
  EXPECT_THAT(output_of(run), HasSubstr("answer 42 after 60 s"));
  EXPECT_EQ(output_of(hunt({"--runs", "1", "--record", "all"}, {program("system/early")})), output_of(run));
}

}  // namespace
}  // namespace reweave::test

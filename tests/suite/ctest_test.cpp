#include "tests/suite/fixture.h"

namespace reweave::test {
namespace {

using Statuses = std::map<std::string, std::string>;

class Ctest : public SuiteFixture {
 protected:
  /// In `tests`, ${plain} is the program of that name.
  void define(const std::string& tests) const {
    write_file(folder() / "CTestTestfile.cmake", "set(plain " + program("suite/plain") + ")\n" + tests);
  }

  [[nodiscard]] Result run(const std::string& tests, Words options = {}) const {
    define(tests);
    options.insert(options.end(), {"--ctest", "."});
    return suite(options);
  }

  /// As reweave_discover_tests would.
  void discover(const std::string& binary, const std::string& options,
                const std::string& properties = "") const {
    std::filesystem::create_directory(folder() / "pins");
    define("include(" REWEAVE_SOURCE_DIR
           "/cmake/ReweaveTests.cmake)\nreweave_add_listed_tests(" REWEAVE_BINARY " " +
           program(binary) + " r. \"" + options + "\" " + std::string(folder() / "pins") + " \"\" \"" +
           properties + "\" cmake)\n");
  }

  [[nodiscard]] Result ctest(Words words) const {
    words.insert(words.begin(), "ctest");
    return run_command(words, {.directory = folder().path()});
  }
};

TEST_F(Ctest, TakesFoldersVariablesAndSkipCodes) {
  std::filesystem::create_directory(folder() / "inner");
  write_file(folder() / "inner/data", "");
  const Result result = run(R"(
    add_test(folder ${plain} needs data)
    add_test(variable ${plain} variable "a b:c")
    add_test(skips ${plain} exit 77)
    add_test(off ${plain} exit 1)
    add_test(missing ./not_built)
    add_test(left_out ${plain} exit 1)
    set_tests_properties(folder PROPERTIES WORKING_DIRECTORY inner)
    set_tests_properties(variable PROPERTIES ENVIRONMENT "SAMPLE=a b" ENVIRONMENT_MODIFICATION SAMPLE=path_list_append:c)
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
    set_tests_properties(off PROPERTIES DISABLED TRUE))",
                            {"-E", "left"});
  EXPECT_EQ(statuses_in(result), (Statuses{{"folder", "pass"},
                                           {"variable", "flaky"},
                                           {"skips", "skipped"},
                                           {"off", "skipped"},
                                           {"missing", "inconclusive"}}));
  expect_replay(tests_in(result)["variable"]);
  EXPECT_EQ(suite({"--ctest", ".", "-R", "nothing"}).exit_code, 2);
}

TEST_F(Ctest, PatternsAndWillFailDecide) {
  const Result result = run(R"(
    add_test(expected ${plain} exit 3)
    add_test(unexpected ${plain} sound)
    add_test(forbidden ${plain} print)
    add_test(required ${plain} print)
    add_test(either ${plain} print)
    set_tests_properties(expected unexpected PROPERTIES WILL_FAIL TRUE)
    set_tests_properties(forbidden PROPERTIES FAIL_REGULAR_EXPRESSION "total 1")
    set_tests_properties(required PROPERTIES PASS_REGULAR_EXPRESSION "total 2")
    set_tests_properties(either PROPERTIES PASS_REGULAR_EXPRESSION "total [12]"))");
  EXPECT_EQ(statuses_in(result), (Statuses{{"expected", "pass"},
                                           {"unexpected", "broken"},
                                           {"forbidden", "flaky"},
                                           {"required", "flaky"},
                                           {"either", "pass"}}));
  expect_replay(tests_in(result)["forbidden"]);
}

TEST_F(Ctest, FixturesRunOnceAroundTheirTests) {
  const Result result = run(R"(
    add_test(clean sh -c "rm made && echo clean >> log")
    add_test(uses ${plain} needs made)
    add_test(make sh -c "touch made; echo make >> log")
    add_test(bad false)
    add_test(uses_bad ${plain} sound)
    set_tests_properties(make PROPERTIES FIXTURES_SETUP file)
    set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED file)
    set_tests_properties(clean PROPERTIES FIXTURES_CLEANUP file)
    set_tests_properties(bad PROPERTIES FIXTURES_SETUP other)
    set_tests_properties(uses_bad PROPERTIES FIXTURES_REQUIRED other))",
                            {"-R", "uses"});
  EXPECT_EQ(statuses_in(result), (Statuses{{"make", "pass"},
                                           {"uses", "pass"},
                                           {"clean", "pass"},
                                           {"bad", "broken"},
                                           {"uses_bad", "inconclusive"}}));
  EXPECT_EQ(read_file(folder() / "log"), "make\nclean\n");
}

TEST_F(Ctest, ATestThatPassesOnlyNativelyIsSuspect) {
  const Result result = run("add_test(native ${plain} only_native)");
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result["tests"][0]["status"], "suspect");
  EXPECT_THAT(result["tests"][0]["reason"].dump(), HasSubstr("reweave's fault"));
}

TEST_F(Ctest, TestsThatShareAFileDoNotFailEachOther) {
  const Result result =
      run("add_test(a ${plain} hold file)\nadd_test(b ${plain} hold file)\nadd_test(c ${plain} hold file)",
          {"--jobs", "3"});
  EXPECT_EQ(statuses_in(result), (Statuses{{"a", "pass"}, {"b", "pass"}, {"c", "pass"}})) << result;
}

TEST_F(Ctest, ATestThatFailsOnWhatItsRunsLeftIsNotCalledFlaky) {
  for (int most = 2; most < 10; ++most) {
    std::filesystem::remove(folder() / "marks");
    const Result result = run("add_test(full ${plain} fill " + std::to_string(most) + ")", {"--no-history"});
    EXPECT_EQ(result["tests"][0]["status"], "inconclusive") << result;
  }
}

TEST_F(Ctest, AFileKeepsTheDateThatItWasSeenToHave) {
  const Result result = run("add_test(date ${plain} date)");
  EXPECT_EQ(result["tests"][0]["status"], "pass") << result;
}

TEST_F(Ctest, AStuckTestIsEndedAndTheOthersAreExplored) {
  const Result result =
      run("add_test(stuck sh -c \"sleep 1000\")\nadd_test(racy ${plain} racy)\nset_tests_properties(stuck "
          "PROPERTIES TIMEOUT 1)",
          {"--jobs", "1"});
  EXPECT_EQ(statuses_in(result), (Statuses{{"stuck", "inconclusive"}, {"racy", "flaky"}})) << result;
}

TEST_F(Ctest, ShardsShareTheRunsOfEachTest) {
  EXPECT_EQ(run("add_test(sound ${plain} sound)", {"--shard", "2/3"})["tests"][0]["runs"], 13);
}

TEST_F(Ctest, HistoryAndPinsComeFirst) {
  const nlohmann::json found = run("add_test(racy ${plain} racy)")["tests"][0];
  const auto first_run = [this](Words options) {
    options.insert(options.end(), {"--runs", "1", "--seed", "2", "--ctest", "."});
    const nlohmann::json test = cli("suite", options)["tests"][0];
    return test["status"] == "flaky" ? test["report"]["preemptions"] : nlohmann::json();
  };
  EXPECT_EQ(first_run({"--no-shrink"}), found["report"]["preemptions"]);
  std::filesystem::create_directory(folder() / "pins");
  ASSERT_EQ(cli("export", {found["id"], "--format", "schedule", "-o", "pins/racy.lost.schedule"}).exit_code,
            0);
  EXPECT_EQ(first_run({"--no-shrink", "--no-history", "--schedules", "pins"}),
            found["report"]["preemptions"]);
  std::filesystem::rename(folder() / "pins/racy.lost.schedule", folder() / "pins/renamed.schedule");
  EXPECT_EQ(suite({"--schedules", "pins", "--ctest", "."}).exit_code, 2);
}

TEST_F(Ctest, DiscoveryKeepsAnyName) {
  discover("suite/with_catch2", "--runs;40;--seed;1");
  EXPECT_EQ(ctest({"-R", "sound"}).exit_code, 0);
  const Result failed = ctest({"--output-on-failure", "-R", "lost_second"});
  EXPECT_THAT(failed.out, HasSubstr("r.lost_second, times [10] "));
  EXPECT_THAT(failed.out, HasSubstr(place_of("with_catch2.cpp", "lost_second")));
  EXPECT_EQ(statuses_in(suite({"--ctest", ".", "-R", "sound"})), (Statuses{{"r.sound", "pass"}}));
}

TEST_F(Ctest, ATimeoutDoesNotCountTheExploring) {
  discover("suite/with_boost", "--time;5m", "TIMEOUT;10");
  EXPECT_THAT(ctest({"--show-only=json-v1", "-R", "sound"}).out, HasSubstr("\"value\" : 340"));

  // The campaign takes half of --time, which is longer than the TIMEOUT.
  define("add_test(sound ${plain} sound)\nset_tests_properties(sound PROPERTIES TIMEOUT 2)");
  const Result result = cli("run", {"--time", "6s", "--jobs", "1", "--", "ctest"});
  EXPECT_EQ(result["verdict"], "pass") << result;
  EXPECT_THAT(result["caveats"].dump(), Not(HasSubstr("stopped")));
}

}  // namespace
}  // namespace reweave::test

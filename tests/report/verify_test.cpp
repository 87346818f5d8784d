// From a recorded failure to a regression test.
#include <algorithm>
#include <pugixml.hpp>
#include <regex>

#include "tests/report/hunt.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Verify : public Hunt {
 protected:
  /// The path of the failure's schedule file.
  std::string pin(const std::string& id) const {
    EXPECT_EQ(cli("export", {id, "--format", "schedule", "-o", "bug.schedule"}).exit_code, 0);
    return folder() / "bug.schedule";
  }
};

TEST_F(Verify, AddedLoggingAndAnotherOptimisationLevelFailOnTheFirstRun) {
  const std::string id = find_deadlock();
  for (const std::string& source : {id, pin(id)}) {
    const Result result = cli("verify", {source, "--", program("report/bank_logging")});
    EXPECT_EQ(result.exit_code, 1) << result;
    EXPECT_EQ(result["runs"], 1);
    EXPECT_EQ(result["reproduced"], true);
    EXPECT_EQ(result["switches_reached"], result["switches"]);
    EXPECT_EQ(cli("replay", {result["id"]})["verdict"], "deadlock");
  }
  EXPECT_EQ(cli("replay", {id, "--", program("report/bank_logging")}).exit_code, 3);
}

TEST_F(Verify, RepeatingAStoredRunKeepsWhatWasLearnedOfIt) {
  const std::string id = find_deadlock();
  const std::string report = cli_text("show", {id}).out;
  ASSERT_THAT(report, HasSubstr("Passes if"));
  ASSERT_EQ(cli("verify", {id, "--no-shrink", "--", program("report/bank")})["id"], id);
  EXPECT_EQ(cli_text("show", {id}).out, report);
}

TEST_F(Verify, AScheduleThatNoLongerFailsIsSearchedFrom) {
  write_file(folder() / "stale",
             "reweave-schedule 1\nverdict deadlock\nrun main\nrun main.1 until wait 1\nrun main.7\n");
  const Result result = cli("verify", {"stale", "--seed", "1", "--jobs", "1", "--", program("report/bank")});
  EXPECT_EQ(result["verdict"], "deadlock");
  EXPECT_GT(result["runs"], 1);
  EXPECT_EQ(result["reproduced"], false);
  EXPECT_EQ(result["switches"], 3);
  EXPECT_EQ(result["switches_reached"], 1);
}

TEST_F(Verify, AFixPassesAndSaysHowFarItLooked) {
  const Result result = cli_text("verify", {find_deadlock(), "--runs", "101", "--jobs", "1", "--seed", "1",
                                            "--", program("report/bank"), "fixed"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.out, ContainsRegex("reached [0-9]+ of [0-9]+ recorded switches"));
  // A quarter are nearby, give or take one batch of up to 6 runs.
  std::vector<std::string> splits;
  for (int nearby = 19; nearby <= 31; ++nearby)
    splits.push_back(std::to_string(nearby) + " runs near that schedule and " + std::to_string(100 - nearby));
  const auto is_told = [&result](const std::string& split) {
    return result.out.find(split) != std::string::npos;
  };
  EXPECT_TRUE(std::ranges::any_of(splits, is_told)) << result;
}

TEST_F(Verify, AScheduleFileReplaysWithoutItsArchiveAndAfterAnEditor) {
  const std::string id = find_deadlock();
  const nlohmann::json hash = cli("show", {id})["trace_hash"];
  const std::string file = pin(id);
  const std::string text = read_file(file);
  EXPECT_THAT(text, Not(HasSubstr("/")));
  std::filesystem::remove_all(archive());
  write_file(file, "\xef\xbb\xbf" + std::regex_replace(text, std::regex("\n"), "  \r\n\r\n# note\r\n"));
  EXPECT_EQ(cli("replay", {file, "--", program("report/bank")})["trace_hash"], hash);
  EXPECT_EQ(cli("replay", {file, "--", program("report/bank"), "fixed"}).exit_code, 3);

  ASSERT_EQ(cli("import", {file}).exit_code, 0);
  const std::string imported = cli("list").json().at(0)["id"];
  EXPECT_EQ(cli("replay", {imported, "--", program("report/bank")})["trace_hash"], hash);
  EXPECT_EQ(cli("verify", {imported, "--", program("report/bank_logging")})["runs"], 1);
  EXPECT_THAT(cli("verify", {imported}).err, HasSubstr("add -- PROGRAM"));

  write_file(file, "reweave-schedule 1\n\nrun main until lunch 1\n");
  const Result refused = cli("verify", {file, "--", program("report/bank")});
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr("bug.schedule:3: expected an operation"));
}

TEST_F(Verify, EarlierFailuresAreTriedFirstUnlessThatIsTurnedOff) {
  find_deadlock();
  const auto first_run = [&](std::uint64_t seed, Words words) {
    words.insert(words.end(), {"--runs", "1", "--seed", std::to_string(seed), "--", program("report/bank")});
    return cli("run", words).exit_code;
  };
  int failures_without = 0;
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    EXPECT_EQ(first_run(seed, {}), 1);
    failures_without += first_run(seed, {"--no-history"});
  }
  EXPECT_LT(failures_without, 6);
}

/// Runs, from a folder of its own, what reweave_discover_tests gave to CTest for tests/report.
TEST_F(Verify, CTestFailsThePinnedTestWhenTheBugIsBack) {
  const std::string build = REWEAVE_BINARY_DIR "/tests/report";
  std::string script;
  for (const auto& entry : std::filesystem::directory_iterator(build)) {
    if (entry.path().filename().native().starts_with("report_bank_suite_report_pinned_tests-"))
      script = read_file(entry);
  }
  for (const std::string own : {"/.reweave", "/junit"})
    script.replace(script.find(build + own), build.size(), folder().path());
  write_file(folder() / "CTestTestfile.cmake", script);
  const Result result =
      run_command({"ctest"}, {.environment = {{"BANK_BUG", "1"}}, .directory = folder().path()});
  EXPECT_THAT(result.out, AllOf(ContainsRegex("Bank.Opens \\.+ +Passed"),
                                ContainsRegex("Bank.Transfers.schedule \\.+\\*+Failed")));

  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_file((folder() / "junit/report.pinned.Bank.Transfers.schedule.xml").c_str()));
  EXPECT_STREQ(junit.select_node("//failure/@type").attribute().value(), "deadlock");
  EXPECT_STREQ(junit.select_node("//system-out").node().child_value(), "1 run");
}

}  // namespace
}  // namespace reweave::test

#include <pugixml.hpp>

#include "replay/run/test_output.h"
#include "tests/suite/fixture.h"

namespace reweave::test {
namespace {

struct Sample {
  std::string framework;
  std::vector<std::string> arguments;  ///< They leave out the tests that only one framework has.
  std::string second;
  std::string prefix;
  std::string good_prefix;
  std::vector<std::string> skipped;
  std::string filter_for_none;
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.framework; }

class EachFramework : public SuiteFixture, public ::testing::WithParamInterface<Sample> {
 protected:
  static std::string binary() { return program("suite/with_" + GetParam().framework); }
};

TEST_P(EachFramework, EachTestGetsItsStatusAndCause) {
  const Sample& sample = GetParam();
  Words words{"--", binary()};
  words.insert(words.end(), sample.arguments.begin(), sample.arguments.end());
  const Result result = suite(words);
  EXPECT_EQ(result.exit_code, 1);
  const std::string& prefix = sample.prefix;
  std::map<std::string, std::string> expected{{prefix + "lost_first", "flaky"},
                                              {prefix + sample.second, "flaky"},
                                              {prefix + "lock_order", "flaky"},
                                              {prefix + "always_wrong", "broken"},
                                              {prefix + "crashes", "broken"},
                                              {sample.good_prefix + "sound", "pass"},
                                              {sample.good_prefix + "no_threads", "pass"}};
  for (const std::string& name : sample.skipped) expected[name] = "skipped";
  ASSERT_EQ(statuses_in(result), expected) << result;

  Tests tests = tests_in(result);
  const std::string source = "with_" + sample.framework + ".cpp";
  EXPECT_EQ(tests[prefix + "lost_first"]["cause"], place_of(source, "lost_first"));
  EXPECT_EQ(tests[prefix + sample.second]["cause"], place_of(source, "lost_second"));
  EXPECT_EQ(tests[prefix + "lost_first"]["report"]["story"].back()["text"], "ASSERTION FAILS");
  EXPECT_EQ(tests[prefix + "lock_order"]["verdict"], "deadlock");
  EXPECT_EQ(tests[prefix + "crashes"]["cause"], place_of("work.c", "// crash"));
  EXPECT_EQ(tests[prefix + "always_wrong"]["runs"], 20);
  EXPECT_EQ(tests[sample.good_prefix + "sound"]["runs"], 40);
  EXPECT_THAT(tests[sample.good_prefix + "no_threads"]["reason"].dump(), HasSubstr("nothing to explore"));
  for (const char* name : {"lost_first", "lock_order", "crashes"}) expect_replay(tests[prefix + name]);
}

TEST_P(EachFramework, AFilterThatSelectsNothingIsAnError) {
  for (const char* verb : {"suite", "run"}) {
    const Result result = cli(verb, {"--", binary(), GetParam().filter_for_none});
    EXPECT_EQ(result.exit_code, 2) << result;
    EXPECT_THAT(result.err, HasSubstr("no test"));
  }
}

INSTANTIATE_TEST_SUITE_P(
    , EachFramework,
    ::testing::Values(
        Sample{"gtest",
               {"--gtest_filter=Sample.*"},
               "lost_second",
               "Sample.",
               "Sample.",
               {"Sample.skipped", "Sample.DISABLED_disabled"},
               "--gtest_filter=none"},
        Sample{"catch2", {}, "lost_second, times [10]", "", "", {}, "none"},
        Sample{"doctest", {"-tse=extra"}, "lost_second, times [10]", "", "", {"disabled"}, "-tc=none"},
        Sample{"boost", {}, "lost_second", "", "inner/", {"disabled", "skipped"}, "--run_test=none"}),
    [](const ::testing::TestParamInfo<Sample>& row) { return row.param.framework; });

using Frameworks = SuiteFixture;

TEST_F(Frameworks, TheirOwnFiltersChooseTheTests) {
  const auto listed = [this](const Words& command) {
    Words words{"--list", "--"};
    words.insert(words.end(), command.begin(), command.end());
    return cli_text("suite", words).out;
  };
  const std::string boost = program("suite/with_boost");
  EXPECT_EQ(listed({boost, "-t", "@good"}), "inner/sound\ninner/no_threads\n");
  EXPECT_EQ(listed({boost, "--run_test=lost*,crashes:!*second"}), "lost_first\ncrashes\n");
  EXPECT_EQ(listed({"env", "A=1", program("suite/with_catch2"), "[good]"}), "sound\nno_threads\n");
  // The others of the filter must not run along with each test.
  const Result result = suite({"--", program("suite/with_catch2"), "always_wrong,[odd]"});
  EXPECT_EQ(statuses_in(result), (std::map<std::string, std::string>{{"always_wrong", "broken"},
                                                                     {"-odd \"name\"; [ \\ ~", "pass"}}));
}

TEST_F(Frameworks, TestsOfOneNameRunAlone) {
  EXPECT_EQ(statuses_in(suite({"--", program("suite/with_doctest"), "-tc=twin"})),
            (std::map<std::string, std::string>{{"extra/twin", "pass"}, {"extra/twin #2", "broken"}}));
}

TEST_F(Frameworks, AnotherProgramIsOneTestAndGetsNoFlags) {
  const Result result = suite({"--", program("suite/plain"), "sound"});
  EXPECT_EQ(result.exit_code, 0) << result;
  EXPECT_EQ(result["tests"].size(), 1);
}

TEST_F(Frameworks, RunTellsAssertionsApart) {
  const Result result = cli(
      "run", with_budget({"--keep-going", "--", program("suite/with_gtest"), "--gtest_filter=Extra.either"}));
  Words causes;
  for (const nlohmann::json& failure : result["failures"]) causes.push_back(failure["cause"]);
  EXPECT_THAT(causes, ::testing::UnorderedElementsAre(place_of("with_gtest.cpp", "when lost"),
                                                      place_of("with_gtest.cpp", "when kept")));
}

TEST_F(Frameworks, TheStoryEndsWhereTheAssertionFailed) {
  const Result found =
      cli("run", with_budget({"--", program("suite/with_gtest"), "--gtest_filter=Extra.in_thread"}));
  const std::string place = place_of("with_gtest.cpp", "counted in a thread");
  const nlohmann::json last = found["story"].back();
  EXPECT_EQ(last["task"], 1);
  EXPECT_EQ(last["place"]["where"], place);
  for (const nlohmann::json& row : found["story"]) EXPECT_LE(row["step"], last["step"]);
  const std::string text = cli_text("show", {found["id"]}).out;
  EXPECT_THAT(text, ::testing::ContainsRegex("^[^\n]*\n[^\n]*" + place + "\n.*counted in a thread"));
}

TEST_F(Frameworks, AnExceptionIsNamedByItsMessage) {
  EXPECT_THAT(cli("run", {"--", program("suite/with_gtest"), "--gtest_filter=Extra.throws"})["cause"].dump(),
              HasSubstr("no such thing"));
}

TEST_F(Frameworks, AnAssertionThatDoesNotThrowFailsItsBubble) {
  const std::string place = place_of("with_doctest.cpp", "in a bubble");
  const Result alone = run_command({program("suite/with_doctest"), "-tc=bubble"},
                                   {.environment = {{"REWEAVE_SEED", "1"}}, .directory = folder().path()});
  EXPECT_EQ(alone.exit_code, 1);
  EXPECT_THAT(alone.out, HasSubstr("an assertion failed at " + place));
  const nlohmann::json test = suite({"--", program("suite/with_doctest"), "-tc=bubble"})["tests"][0];
  EXPECT_EQ(test["status"], "flaky");
  EXPECT_EQ(test["cause"], place);
  expect_replay(test);
}

TEST_F(Frameworks, TheTableHasTheFailuresFirstAndJunitACaseForEach) {
  const std::string xml = folder() / "results.xml";
  const Result result = cli_text("suite", with_budget({"--junit", xml, "--", program("suite/with_gtest"),
                                                       "--gtest_filter=*.sound:*.skipped:*.throws"}));
  EXPECT_THAT(
      result.out,
      ::testing::ContainsRegex(
          "^status[^\n]*\nbroken +Extra.throws [^\n]*reweave replay [0-9a-f]{16}[^\n]*\npass +Sample.sound"));
  pugi::xml_document document;
  ASSERT_TRUE(document.load_file(xml.c_str()));
  EXPECT_EQ(document.select_nodes("//testcase").size(), 3);
  EXPECT_EQ(document.select_nodes("//testcase[@name='Extra.throws']/failure").size(), 1);
  EXPECT_EQ(document.select_nodes("//testcase[@name='Sample.skipped']/skipped").size(), 1);
}

TEST(TestOutput, OnlyAFrameworksFailureIsAnAssertion) {
  const auto place_in = [](const std::string& output) {
    return replay::first_failed_assertion(output).value_or(replay::FailedAssertion{.place = "none"}).place;
  };
  EXPECT_EQ(place_in("/a: b/t.cpp(10): \x1b[1;31;49merror: in \"x\": check 1 has failed\x1b[0m\n"),
            "t.cpp:10");
  EXPECT_EQ(place_in("log.cpp:3: ERROR: the disk is slow\nt.cpp:4: FAILED - but was ok:\nt.cpp:5: Skipped\n"),
            "none");
  EXPECT_EQ(
      place_in("t.cpp:1: ERROR: CHECK( 0 ) is NOT correct!\n\nAllowed to fail so marking it as not failed\n" +
               std::string(79, '=') + "\nt.cpp:2: FATAL ERROR: too late\n"),
      "t.cpp:2");
  // Catch2 3, which Debian 12 lacks.
  EXPECT_TRUE(replay::skipped_every_test("test cases: 1 | 1 skipped\nassertions: - none -\n"));
  EXPECT_FALSE(
      replay::skipped_every_test("test cases: 2 | 1 passed | 1 skipped\nassertions: 1 | 1 passed\n"));
}

}  // namespace
}  // namespace reweave::test

#include "replay/triage/suppressions.h"

#include "tests/memory/fixture.h"

namespace reweave::test {
namespace {

using ::testing::HasSubstr;

class KnownRaces : public InstrumentedTest {
 protected:
  static Words bug(const std::string& name) { return {program("memory/bugs"), name}; }

  [[nodiscard]] Result run_past(const std::string& name, const std::string& lines, Words flags = {}) const {
    write_file(folder() / "known", lines);
    flags.insert(flags.end(), {"--suppressions", "known", "--runs", "30"});
    return run(bug(name), flags);
  }
};

TEST(Patterns, MatchAsThreadSanitizersDo) {
  using replay::matches_pattern;
  EXPECT_TRUE(matches_pattern("Queue::", "lib::Queue::push(int)"));
  EXPECT_TRUE(matches_pattern("lib*push", "lib::Queue::push(int)"));
  EXPECT_TRUE(matches_pattern("^lib*(int)$", "lib::Queue::push(int)"));
  EXPECT_TRUE(matches_pattern("operator[]", "Table::operator[](int)"));
  EXPECT_TRUE(matches_pattern("src/*.cpp", "/home/src/a/b.cpp"));
  EXPECT_FALSE(matches_pattern("^Queue", "lib::Queue"));
  EXPECT_FALSE(matches_pattern("lib$", "lib::Queue"));
  EXPECT_FALSE(matches_pattern("Q?eue", "Queue"));
  EXPECT_FALSE(matches_pattern("*", ""));
}

TEST_F(KnownRaces, ReportListsEachRaceOnceAndPasses) {
  const Result result = run(bug("two_races"), {"--races", "report", "--runs", "60"});
  EXPECT_EQ(result.exit_code, 0) << result;
  const nlohmann::json races = result["races"];
  ASSERT_EQ(races.size(), 2) << result;
  EXPECT_THAT(races[0].dump(), HasSubstr("[counter]"));
  EXPECT_THAT(races[1].dump(), HasSubstr("// fill table"));
  EXPECT_EQ(run(bug("two_races"), {"--races", "off", "--runs", "5"})["races"].size(), 0);
}

TEST_F(KnownRaces, ReportShowsARaceOfALaterRun) {
  const Result result = cli_text("run", {"--races", "report", "--seed", "1", "--jobs", "1", "--runs", "200",
                                         "--", program("memory/bugs"), "race_under_contention"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.out, HasSubstr("1 data race that --races report let pass"));
  EXPECT_THAT(result.out, HasSubstr("// bump"));
}

TEST_F(KnownRaces, EachKindOfNameSuppresses) {
  for (const char* lines :
       {"race:bugs.cpp\n", "race:memory/bugs$\n", "race:^counter$\nrace:^table$\n",
        "race_top:bump(int&)\nrace:table\n",
        "\xef\xbb\xbf# known\r\n\r\n  race:bump_through_library \r\ndeadlock:x\r\nrace:table"}) {
    const Result result = run_past("two_races", lines);
    EXPECT_EQ(result["verdict"], "pass") << lines << result;
    expect_replay(result);
  }
}

TEST_F(KnownRaces, OtherRacesStillFail) {
  const Result second = run_past("two_races", "race:bump_through_library\n");
  EXPECT_THAT(finding(second, "data race"), HasSubstr("// fill table"));
  const Result first = run_past("two_races", "race_top:bump_through_library\nmutex:bump\nrace:table\n");
  EXPECT_THAT(finding(first, "data race"), HasSubstr("[counter]"));
  EXPECT_EQ(run_past("two_races", "race:counter\n", {"--races", "report"})["races"].size(), 1);
}

TEST_F(KnownRaces, TheBugBehindASuppressedRaceReplaysWithoutTheFile) {
  write_file(folder() / "a file", "race:bump\n");
  const Result found =
      run(bug("plain_lost_update"), {},
          {.environment = {{"TSAN_OPTIONS", "history_size=2 suppressions='a file':verbosity=0"}}});
  ASSERT_EQ(found["verdict"], "failure") << found;
  std::filesystem::remove(folder() / "a file");
  expect_replay(found);
}

TEST_F(KnownRaces, AProgramMayCarryItsOwn) {
  write_file(folder() / "own.c", R"(
    #include <pthread.h>
    #include <stdlib.h>
    const char* __tsan_default_suppressions(void) { return getenv("LINES"); }
    const char* __tsan_default_options(void) { return getenv("OPTIONS"); }
    int first, second;
    void* bump(void* unused) {
      ++first;
      ++second;
      return unused;
    }
    int main(void) {
      pthread_t thread;
      pthread_create(&thread, 0, bump, 0);
      bump(0);
      return pthread_join(thread, 0);
    })");
  build({REWEAVE_BINARY, "cc", "gcc", "own.c", "-o", "own", "-pthread"});
  write_file(folder() / "known", "race:second\n");
  const auto run_with = [this](const std::string& lines, const std::string& options, Words flags = {}) {
    flags.insert(flags.end(), {"--runs", "5", "--no-shrink"});
    return run({"./own"}, flags, {.environment = {{"LINES", lines}, {"OPTIONS", options}}});
  };
  EXPECT_EQ(run_with("race:bump\n", "")["verdict"], "pass");
  EXPECT_THAT(finding(run_with("race:first", ""), "data race"), HasSubstr("[second]"));
  EXPECT_THAT(run_with("race:first", "", {"--races", "report"})["races"].dump(),
              ::testing::AllOf(HasSubstr("[second]"), ::testing::Not(HasSubstr("[first]"))));
  EXPECT_EQ(run_with("race:first", "", {"--suppressions", "known"})["verdict"], "pass");
  EXPECT_EQ(run_with("race:first", "verbosity=0:suppressions=known")["verdict"], "pass");
  EXPECT_THAT(run_with("#\nbump", "").err, HasSubstr("__tsan_default_suppressions:2:"));
}

TEST_F(KnownRaces, ABadFileIsRefused) {
  const Result misspelt = run_past("two_races", "race:a\nraces:b\n");
  EXPECT_EQ(misspelt.exit_code, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("known:2:"));
  for (const char* path : {"missing", "."}) {
    const Result result = run(bug("two_races"), {"--suppressions", path});
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr(std::string("cannot read the suppressions in ") + path));
  }
}

}  // namespace
}  // namespace reweave::test

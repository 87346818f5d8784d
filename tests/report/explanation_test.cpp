// The reports of real runs.
#include <algorithm>

#include "tests/report/hunt.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string at(const std::string& mark) { return line_with("mishaps.cpp", "[" + mark + "]"); }

class Explanation : public Hunt {
 protected:
  /// Every report fits a screen, and keeps the runtime's frames and colour out of a pipe.
  std::string report_of(const std::string& id) const {
    const Result shown = cli_text("show", {id});
    EXPECT_LE(std::ranges::count(shown.out, '\n'), 45) << shown;
    EXPECT_THAT(shown.out, Not(ContainsRegex("gthr|std_mutex|libreweave|libstdc|libc\\.so|\x1b")));
    return shown.out;
  }

  std::string mishap(const std::string& name, Words flags = {}) const {
    flags.insert(flags.end(), {"--", program("report/mishaps"), name});
    return report_of(find(flags));
  }
};

TEST_F(Explanation, ADeadlockNamesTasksLocksAndLinesAsTheSourceDoes) {
  const std::string first = line_with("bank.h", "lock_guard first");
  const std::string second = line_with("bank.h", "lock_guard second");
  const auto passes_if = [&](const std::string& early, const std::string& lock, const std::string& late) {
    return HasSubstr("Passes if " + early + " takes bank::accounts[" + lock + "].mutex (" + second +
                     ") before " + late + " does (" + first + ").");
  };
  EXPECT_THAT(report_of(find_deadlock()),
              AllOf(HasSubstr("payer#1 waits for mutex bank::accounts[1].mutex, held by refunder#2"),
                    HasSubstr("holds mutex bank::accounts[0].mutex since " + first),
                    HasSubstr("cycle: payer#1 -> refunder#2 -> payer#1"),
                    AnyOf(passes_if("payer#1", "1", "refunder#2"), passes_if("refunder#2", "0", "payer#1"))));
}

TEST_F(Explanation, ALostWakeupShowsTheNotifyBeforeTheWait) {
  EXPECT_THAT(mishap("wakeup"),
              AllOf(ContainsRegex("notify_one changed, TOO EARLY[^\n]*\n[^\n]* wait changed"),
                    HasSubstr("Passes if waiter#1 waits on changed (" + at("wait") +
                              ") before main notifies it (" + at("notify") + ")."),
                    HasSubstr(at("set"))));
}

TEST_F(Explanation, AnEarlyNotifyIsCalledLostOnlyIfALaterOneWouldHavePassed) {
  EXPECT_THAT(mishap("early"), HasSubstr("Lost wakeup: main notified changed"));
  EXPECT_THAT(mishap("idle"),
              AllOf(HasSubstr("No notify followed"), Not(ContainsRegex("Lost|EARLY|Passes"))));
}

TEST_F(Explanation, ANotifyThatWentToTheWrongTaskSaysToWhich) {
  EXPECT_THAT(mishap("stolen"),
              AllOf(ContainsRegex("notify_one changed, wakes (left#1|right#2) +" + at("stolen")),
                    ContainsRegex("wait changed +" + at("room")), HasSubstr("left#1, right#2")));
}

TEST_F(Explanation, TheStoryHasBothStepsOfTheDecidingOrderThoughNoneIsAPreemption) {
  EXPECT_THAT(mishap("promise"),
              AllOf(HasSubstr(" 0 preemptions"), HasSubstr("main waits in std::future::get\n"),
                    ContainsRegex("lock mutex +" + at("cancel") + ".*lock mutex +" + at("keep")),
                    HasSubstr("Passes if keeper#1 takes mutex"), Not(HasSubstr("enter_once"))));
}

TEST_F(Explanation, AWindowWithNoVisibleOperationShowsTheLineAfterTheSwitch) {
  EXPECT_THAT(mishap("window"),
              AllOf(ContainsRegex("PREEMPTED after unlock[^\n]*" + at("announce")), HasSubstr(at("check")),
                    HasSubstr("Passes if loader#1 goes on (" + at("announce") + ") before main"),
                    HasSubstr(at("finish") + "  finished = true;")));
}

TEST_F(Explanation, ALateTimerShowsTheSleepAndWhoWasLate) {
  EXPECT_THAT(mishap("sleep", {"--clock", "late"}),
              AllOf(HasSubstr("LATE"), HasSubstr(at("sleep")), HasSubstr("next: Time passed while a task"),
                    HasSubstr("Passes if worker#1 takes mutex (" + at("work") + ") before main does (" +
                              at("look") + ").")));
}

TEST_F(Explanation, NoOneOfTwoLateTasksIsSaidToDecide) {
  write_file(folder() / "late",
             "reweave-schedule 1\nverdict failure\nclock late\nrun main\nlate 50ms\nrun main\n");
  const Result result = cli_text("verify", {"late", "--", program("report/mishaps"), "sleep2"});
  EXPECT_THAT(result.out, AllOf(HasSubstr("Fails only if first#1 or second#2 starts at least 50 ms late"),
                                Not(HasSubstr("Passes if"))));
}

TEST_F(Explanation, ASpuriousWakeupIsNamed) {
  EXPECT_THAT(mishap("spurious"),
              HasSubstr("Passes without the spurious wakeup of main (" + at("bare wait") + ")."));
}

TEST_F(Explanation, ASpinShowsItsConditionAndClaimsNoOrder) {
  EXPECT_THAT(mishap("spin", {"--hang-timeout", "100ms"}),
              AllOf(HasSubstr("main spins"), HasSubstr(at("condition")),
                    ContainsRegex("finishes[^\n]*" + at("idler")), Not(HasSubstr("Passes"))));
}

TEST_F(Explanation, ALongRunHasLinesAtItsEnd) {
  EXPECT_THAT(mishap("long"), HasSubstr("holds mutex mutex since " + at("kept")));
}

TEST_F(Explanation, SourceThatIsNewerThanTheProgramIsShownWithAWarning) {
  const std::string copy = folder() / "bank";
  std::filesystem::copy_file(program("report/bank"), copy);
  EXPECT_THAT(report_of(find({"--", copy})), Not(HasSubstr("newer")));
  const auto written = std::filesystem::last_write_time(REWEAVE_SOURCE_DIR "/tests/report/programs/bank.h");
  std::filesystem::last_write_time(copy, written - std::chrono::hours(1));
  std::filesystem::remove_all(archive());
  EXPECT_THAT(report_of(find({"--", copy})),
              AllOf(HasSubstr("const std::lock_guard second("), HasSubstr("newer than the program")));
}

TEST_F(Explanation, OutputIsEscapedUnlessAskedForRaw) {
  const std::string id = find({"--", "printf", "\x1b[2J%d", "not a number"});
  EXPECT_THAT(cli_text("show", {id, "--output"}).out, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(cli_text("show", {id, "--output", "--raw"}).out, HasSubstr("\x1b[2J"));
}

TEST_F(Explanation, ColourIsForTerminalsUnlessTurnedOff) {
  const std::string command = std::string(REWEAVE_BINARY) + " show --archive archive " + find_deadlock();
  const auto on_terminal = [&](const std::string& no_colour) {
    return run_command(
               {"script", "--quiet", "--command", command, "/dev/null"},
               {.environment = {{"NO_COLOR", no_colour}, {"TERM", "xterm"}}, .directory = folder().path()})
        .out;
  };
  EXPECT_THAT(on_terminal(""), HasSubstr("\x1b["));
  EXPECT_THAT(on_terminal("1"), AllOf(HasSubstr("DEADLOCK"), Not(HasSubstr("\x1b"))));
}

TEST_F(Explanation, StepsAndTimelinesComeFromTheRecordingAlone) {
  const std::string copy = folder() / "bank";
  std::filesystem::copy_file(program("report/bank"), copy);
  const std::string id = find({"--", copy});
  std::filesystem::remove(copy);
  const nlohmann::json steps = cli("show", {id, "--steps"}).json();
  EXPECT_EQ(std::ranges::count_if(steps, [](const auto& line) { return line["kind"] == "step"; }),
            cli("show", {id})["steps"]);
  for (const auto& line : cli("show", {id, "--steps", "--task", "payer#1"}).json())
    EXPECT_TRUE(line["task"] == 1 || line["kind"] == "settle") << line;
  for (const char* format : {"html", "perfetto"}) {
    EXPECT_EQ(cli("export", {id, "--format", format, "-o", "out"})["format"], format);
    EXPECT_THAT(read_file(folder() / "out"), HasSubstr("const std::lock_guard second("));
  }
  EXPECT_THAT(cli("export", {id, "--format", "svg", "-o", "out"}).err, HasSubstr("perfetto"));
  EXPECT_EQ(cli("show", {id, "--steps", "--first", "-1"}).exit_code, 2);
}

}  // namespace
}  // namespace reweave::test

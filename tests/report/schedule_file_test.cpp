#include "replay/schedule/schedule_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "recorder/archive/archive.h"
#include "recorder/model/error.h"
#include "replay/schedule/source.h"
#include "tests/report/script.h"
#include "tests/support/files.h"

namespace reweave::test {
namespace {

using Kind = Directive::Kind;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr TaskName kWriter = child_name(TaskName::root, 1);
constexpr TaskName kAuditor = child_name(TaskName::root, 2);

std::vector<Directive> every_kind() {
  return {{.op = Op::lock, .task = kWriter, .count = 2},
          {.kind = Kind::run, .task = kAuditor},
          {.kind = Kind::wake, .task = TaskName::root},
          {.kind = Kind::late, .count = 1'500'000'000},
          {.kind = Kind::choose, .task = kWriter, .count = 3, .value = 1},
          {.kind = Kind::hold, .task = kAuditor}};
}

constexpr std::string_view kText = R"(reweave-schedule 1
# Recorded from shop. To check: reweave verify THIS_FILE -- PROGRAM
verdict deadlock
hash 0000000000000000
clock relaxed
statics "orders" "stock"

run main.1 until lock 2              # writer#1 stops at shop.cpp:33
run main.2                           # auditor#2
wake main                            # main
late 1500ms
choose main.1 at 3 take 1            # writer#1
hold main.2                          # auditor#2
)";

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  for (auto at = result.find(from); at != std::string::npos; at = result.find(from, at + to.size())) {
    result.replace(at, from.size(), to);
  }
  return result;
}

std::string complaint_about(std::string_view text) {
  try {
    replay::parse_schedule(text, "pin");
  } catch (const recorder::Error& error) {
    return error.what();
  }
  return "";
}

TEST(ScheduleFile, IsWrittenAsDocumented) {
  EXPECT_EQ(replay::schedule_text(crossed_locks(), {every_kind(), replay::Statics{"orders", "stock"}}),
            kText);
}

TEST(ScheduleFile, WhatItLeavesOutKeepsItsMeaning) {
  const Settings documented{Clock::relaxed, Races::fail, 1, 1, 2s, 2s, 50'000'000, 0};
  EXPECT_EQ(replay::parse_schedule("reweave-schedule 1\nverdict hang", "pin").recording.run.settings,
            documented);
}

TEST(ScheduleFile, KeepsEverythingThatDecidesARun) {
  recorder::Recording recording = crossed_locks("two\nlines");
  recording.launch.test = "Shop.Orders #2";
  recording.cause = "shop.cpp:33";
  recording.run.settings = {Clock::late, Races::report, 8, 4, 250ms, 7ns, 99, ~0ULL};
  recording.run.learned = {1, 0xabc, ~0ULL};
  recording.run.outcome.trace_hash = 0xfedcba9876543210;
  recording.input.ended = false;
  for (int byte = 0; byte < 256; ++byte) recording.input.bytes += static_cast<char>(byte);
  recording.run.trace.notes.push_back({.kind = NoteKind::test_input, .text = recording.input.bytes});

  const auto [read, directives, statics] = replay::parse_schedule(
      replay::schedule_text(recording, {every_kind(), replay::Statics{"orders", "stock"}}), "pin");
  EXPECT_EQ(directives, every_kind());
  EXPECT_EQ(statics, (replay::Statics{"orders", "stock"}));
  EXPECT_EQ(read.launch.test, recording.launch.test);
  EXPECT_EQ(read.cause, recording.cause);
  EXPECT_EQ(read.input, recording.input);
  EXPECT_EQ(read.run.settings, recording.run.settings);
  EXPECT_EQ(read.run.learned, recording.run.learned);
  EXPECT_EQ(read.run.outcome.trace_hash, recording.run.outcome.trace_hash);
  EXPECT_EQ(read.run.outcome.verdict(), Verdict::deadlock);
  EXPECT_THAT(read.run.trace.notes, ::testing::ElementsAre(recording.run.trace.notes.back()));
}

TEST(ScheduleFile, SurvivesEditorsAndGit) {
  for (const std::string& text :
       {replaced(kText, "\n", "\r\n"), replaced(kText, "\n", "\r"), "\xef\xbb\xbf" + std::string(kText),
        replaced(kText, "\n", " \t\n\n  "), replaced(kText, " ", "\t"),
        "\n# A licence.\n" + std::string(kText), replaced(kText, "\n", "# caf\xe9\n"),
        std::string(kText.substr(0, kText.size() - 1))}) {
    EXPECT_EQ(replay::parse_schedule(text, "pin").directives, every_kind()) << text;
  }
}

TEST(ScheduleFile, AMistakeGetsItsLineAndCause) {
  const auto with = [](std::string_view from, std::string_view to) {
    return complaint_about(replaced(replaced(kText, from, to), "\n", "\r\n"));
  };
  EXPECT_EQ(with("until lock", "until lcok"),
            "pin:8: expected an operation such as lock, wait or notify_one, but found 'lcok'");
  EXPECT_EQ(with("lock 2", "lock"), "pin:8: expected a whole number from 1, but found the end of the line");
  EXPECT_EQ(with("run main.2", "run main.0"),
            "pin:9: expected a task such as main or main.2.1, but found 'main.0'");
  EXPECT_EQ(with("wake main", "wake main now"), "pin:10: expected the end of the line, but found 'now'");
  EXPECT_EQ(with("1500ms", "99999999999s"),
            "pin:11: expected a duration such as 2s, 100ms, 5us or 1ns, but found '99999999999s'");
  EXPECT_EQ(with("\n\n", "\nclock late\n"), "pin:7: 'clock' is given twice");
  EXPECT_EQ(with("\n\n", "\n<<<<<<< HEAD\n"),
            "pin:7: expected a setting, or start-up, run, wake, late, choose or hold, but found '<<<<<<<'");
  EXPECT_EQ(with("\n\n", "\ntest \"open\n"), "pin:7: the closing quote is missing");
  EXPECT_EQ(with("verdict deadlock", ""), "pin:13: the schedule ends without a 'verdict' line");
  EXPECT_EQ(with("schedule 1", "schedule 3"),
            "pin:1: the schedule has version 3, and this reweave reads up to 2: upgrade it");
  EXPECT_EQ(complaint_about(""), "pin:1: the file has no schedule in it");
}

TEST(ScheduleFile, AnyDamageIsEitherReadOrNamedWithALine) {
  std::mt19937 random(7);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text(kText);
    text[random() % text.size()] = static_cast<char>(random());
    text.erase(random() % text.size(), random() % 8);
    const std::string complaint = complaint_about(text);
    if (complaint.empty()) continue;
    ++refused;
    ASSERT_THAT(complaint, ::testing::MatchesRegex("pin:[0-9]+: [^\n\x1b]+"));
  }
  EXPECT_GT(refused, 500);
}

TEST(ScheduleFile, ComesBackFromAnArchive) {
  const TemporaryFolder folder;
  write_file(folder / "a.schedule", kText);
  recorder::Recording imported = replay::read_schedule_file(folder / "a.schedule");
  recorder::Archive(folder / "archive", recorder::Archive::Mode::write).store({&imported, 1});
  EXPECT_EQ(replay::load_source(imported.id, folder / "archive").pinned, every_kind());
  EXPECT_EQ(replay::load_source(folder / "a.schedule", folder / "nowhere").pinned, every_kind());
  EXPECT_THROW(replay::load_source(folder / "b.schedule", folder / "archive"), recorder::Error);
}

}  // namespace
}  // namespace reweave::test

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <pugixml.hpp>
#include <sstream>

#include "recorder/model/error.h"
#include "recorder/symbols/elf_file.h"
#include "report/analysis/explanation.h"
#include "report/analysis/names.h"
#include "report/views/junit.h"
#include "report/views/steps.h"
#include "report/views/text.h"
#include "tests/report/script.h"

namespace reweave::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr TaskId kMain = TaskId::root;

std::string text_of(const recorder::Recording& recording) { return report::explain(recording, {}); }

TEST(Text, DeadlockShowsHoldersCycleAndSwitches) {
  EXPECT_EQ(report::show(crossed_locks(), {}), R"(DEADLOCK in /opt/shop/shop, with 1 preemption
  Every task is durably blocked, and no timer can wake one.

  writer#1 waits for mutex stock, held by auditor#2
      at shop.cpp:33 in f33  line 33;
      holds mutex orders since shop.cpp:31  line 31;
  auditor#2 waits for mutex orders, held by writer#1
      at shop.cpp:54 in f54  line 54;
      holds mutex stock since shop.cpp:52  line 52;
  main waits for writer#1 to finish
      at shop.cpp:70 in f70  line 70;
  cycle: writer#1 -> auditor#2 -> writer#1

  step  writer#1 auditor#2
     5     *         |      lock orders                  shop.cpp:31  line 31;
     5     !         |      PREEMPTED before lock stock  shop.cpp:33  line 33;
     7     |         *      lock stock                   shop.cpp:52  line 52;
  started at shop.cpp:68: writer#1
  started at shop.cpp:69: auditor#2
replay: reweave replay 00c0ffee
)");
  EXPECT_EQ(report::cause_of(crossed_locks().run), "shop.cpp:33, shop.cpp:54");
}

TEST(Text, RefusedAndReleasedLocksAreNotHeld) {
  Script script;
  const ObjectId mutex = script.object(ObjectKind::mutex, "table");
  const TaskId other = script.spawn(kMain, "other", 9);
  script.step(kMain, Op::lock, mutex, 10).step(kMain, Op::unlock, mutex, 11);
  script.step(other, Op::lock, mutex, 20).event({.kind = EventKind::finish, .task = other});
  script.step(kMain, Op::try_lock, mutex, 12).event({.kind = EventKind::fail, .task = kMain});
  script.pending(kMain, Op::lock, mutex, 13);
  EXPECT_THAT(text_of(script.end(Ending::deadlock)),
              AllOf(HasSubstr("main waits for mutex table, held by other#1, which took it at shop.cpp:20 and "
                              "finished\n"),
                    Not(HasSubstr("holds")), Not(HasSubstr("cycle"))));
}

TEST(Text, OnlyANotifyThatWasMissedIsALostWakeup) {
  const auto report_with = [](bool consumed) {
    Script script;
    const ObjectId ready = script.object(ObjectKind::condition, "ready");
    const TaskId worker = script.spawn(kMain, "worker", 9);
    if (consumed) script.step(worker, Op::wait, ready, 20);
    script.step(kMain, Op::notify_one, ready, 10);
    if (consumed) script.step(worker, Op::wake_up, ready, 20);
    script.step(worker, Op::wait, ready, 20).pending(worker, Op::wake_up, ready, 20);
    return text_of(script.end(Ending::leak));
  };
  EXPECT_THAT(report_with(false),
              HasSubstr("Lost wakeup: main notified ready at shop.cpp:10, before worker#1 "
                        "began to wait at shop.cpp:20."));
  EXPECT_THAT(report_with(true), AllOf(HasSubstr("left tasks blocked"), Not(HasSubstr("Lost wakeup"))));
}

TEST(Text, CrashInAStrippedLibraryGivesItsOffsetAndTheUsersCall) {
  Script script;
  recorder::Stack stack(20);
  std::ranges::generate(stack, [address = Script::kStrippedLibrary + 0x1a0]() mutable { return address++; });
  stack.push_back(script.trace().stack(script.stack(44)).back());
  script.trace().stacks.push_back(stack);
  const auto id = static_cast<StackId>(script.trace().stacks.size() - 1);
  script.note({.kind = NoteKind::cause, .task = kMain, .stack = id, .text = "SIGSEGV at address 0"});
  const recorder::Recording crash = script.end(Ending::signal, SIGSEGV);
  EXPECT_THAT(text_of(crash),
              AllOf(HasSubstr("main: SIGSEGV at address 0"), HasSubstr("at libstore.so.1+0x1a0\n"),
                    HasSubstr("by shop.cpp:44 in f44")));
  EXPECT_EQ(report::cause_of(crash.run), "libstore.so.1+0x1a0");
}

TEST(Text, ARaceHasOneCauseWhicheverAccessCameFirst) {
  const auto race = [](unsigned second, unsigned first) {
    Script script;
    const TaskId other = script.spawn(kMain, "other", 9);
    script.note({.kind = NoteKind::cause, .task = kMain, .stack = script.stack(second), .text = "write"});
    script.note(
        {.kind = NoteKind::related, .task = other, .stack = script.stack(first), .text = "earlier read"});
    return script.end(Ending::race);
  };
  EXPECT_THAT(text_of(race(12, 30)), HasSubstr("  main: write\n      at shop.cpp:12 in f12  line 12;\n"
                                               "  other#1: earlier read\n      at shop.cpp:30 in f30"));
  EXPECT_EQ(report::cause_of(race(12, 30).run), "shop.cpp:12, shop.cpp:30");
  EXPECT_EQ(report::cause_of(race(30, 12).run), "shop.cpp:12, shop.cpp:30");
}

TEST(Text, AnUnshrunkRunOfManyTasksStillFitsAScreen) {
  Script script;
  const ObjectId gate = script.object(ObjectKind::semaphore, "gate");
  std::vector<TaskId> tasks(500);
  for (TaskId& task : tasks) task = script.spawn(kMain, "worker", 9);
  for (int round = 0; round < 20; ++round) {
    for (const TaskId task : tasks) script.step(task, Op::try_acquire, gate, 20, step_flag::kPreemption);
  }
  for (const TaskId task : tasks) script.pending(task, Op::acquire, gate, 21);
  recorder::Recording recording = script.end(Ending::deadlock);
  for (int line = 0; line < 1000; ++line) recording.run.output += "log " + std::to_string(line) + "\n";
  const std::string text = text_of(recording);
  EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
  EXPECT_THAT(text,
              AllOf(HasSubstr("(like 499 other tasks)"), HasSubstr("log 999\n"), Not(HasSubstr("log 987"))));
}

TEST(Text, ManyPreemptionsDoNotCrowdOutWhatTheLastOnesLedTo) {
  Script script;
  const ObjectId gate = script.object(ObjectKind::semaphore, "gate");
  const std::array tasks{script.spawn(kMain, "left", 8), script.spawn(kMain, "right", 9)};
  for (unsigned turn = 0; turn < 1000; ++turn)
    script.step(tasks.at(turn % 2), Op::try_acquire, gate, 20 + turn, step_flag::kPreemption);
  const std::string text = text_of(script.end(Ending::exit_status, 1));
  EXPECT_THAT(text, AllOf(::testing::ContainsRegex("  try_acquire gate +shop.cpp:1019"),
                          HasSubstr("PREEMPTED"), Not(HasSubstr("shop.cpp:1010"))));
}

TEST(Text, TheProgramsTextCannotControlTheTerminal) {
  recorder::Recording recording = crossed_locks("\x1b[2J\nw\xff");
  recording.run.output = "caf\xc3\xa9 \"a\\b\" \x1b]0;title\a \xc2\x9b \xe2\x80\xae\r\n";
  const std::string text = text_of(recording);
  EXPECT_THAT(text, HasSubstr(R"(\x1b[2J\nw\xff#1 waits)"));
  EXPECT_THAT(text, HasSubstr("caf\xc3\xa9 "
                              R"("a\b" \x1b]0;title\x07 \x9b \u202e)"
                              "\n"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_THAT(report::explain(recording, {.colour = true}), HasSubstr("\x1b[36mshop.cpp:33\x1b[0m"));
}

TEST(Text, ADamagedTraceIsRefused) {
  Script script;
  script.step(TaskId{4'000'000'000}, Op::lock, {}, 1);
  EXPECT_THROW(text_of(script.end(Ending::deadlock)), recorder::Error);
}

TEST(Steps, AreFilteredByTaskAndRange) {
  const recorder::Recording recording = crossed_locks();
  const auto list = [&](const report::StepFilter& filter) {
    std::ostringstream out;
    report::write_steps(out, report::Names(recording.run.trace), filter, {});
    return out.str();
  };
  const std::string auditor = list({.tasks = {"auditor#2"}, .first = 6, .last = 6});
  EXPECT_EQ(auditor,
            "      6  auditor#2  step     start (preempts)                              shop.cpp:69\n");
  EXPECT_EQ(list({.tasks = {"main.2"}, .first = 6, .last = 6}), auditor);
  EXPECT_EQ(list({.tasks = {"2"}, .first = 6, .last = 6}), auditor);
  EXPECT_EQ(std::ranges::count(list({}), '\n'), 15);
  EXPECT_THROW(list({.tasks = {"nobody"}}), recorder::Error);
}

TEST(Names, ObjectsAreNamedFromSourceOnlyWhereItIsPlain) {
  using report::object_in_source;
  EXPECT_EQ(object_in_source("std::lock_guard<std::mutex> lock(call->mu);", ObjectKind::mutex), "call->mu");
  EXPECT_EQ(object_in_source("if (table_.try_lock()) {", ObjectKind::mutex), "table_");
  EXPECT_EQ(object_in_source("cv_.wait(lock, [&] { return open_; });", ObjectKind::condition), "cv_");
  EXPECT_EQ(object_in_source("std::scoped_lock both(left, right);", ObjectKind::mutex), "");
  EXPECT_EQ(object_in_source("a.notify_one(); b.notify_one();", ObjectKind::condition), "");
  EXPECT_EQ(object_in_source("queue.push(job);", ObjectKind::mutex), "");
}

TEST(Names, SymbolsLoseTheirParametersAndTemplateArguments) {
  using recorder::short_name;
  EXPECT_EQ(short_name("_ZN7leveldb6DBImpl12CompactRangeEPKNS_5SliceES3_"), "leveldb::DBImpl::CompactRange");
  EXPECT_EQ(short_name("_ZSt4swapIiEvRT_S1_"), "std::swap");
  EXPECT_EQ(short_name("_ZNK3BoxltERKS_"), "Box::operator<");
  EXPECT_EQ(short_name("_ZZ4mainENKUlvE_clEv"), "main::lambda");
  EXPECT_EQ(short_name("_ZN12_GLOBAL__N_15forksE"), "forks");
  EXPECT_EQ(short_name("i"), "i");
}

TEST(JUnit, CountsEachKindOfResultAndStaysWellFormed) {
  recorder::Recording bug = crossed_locks("]]><&\x01");
  bug.cause = "shop.cpp:33";
  bug.launch.test = "Shop.\"Orders\"";
  const recorder::Recording unsure = Script().end(Ending::diverged);
  const std::vector<report::TestResult> results{
      {bug.launch.test, {&bug}, "", 7}, {"pass", {}, "", 1000}, {"unsure", {&unsure}, "", 1}};
  const std::string xml = report::junit_xml(results);
  EXPECT_THAT(xml, Not(HasSubstr("&#01")));

  pugi::xml_document document;
  ASSERT_TRUE(document.load_string(xml.c_str())) << xml;
  const auto value = [&](const char* query) { return pugi::xpath_query(query).evaluate_string(document); };
  EXPECT_EQ(value("concat(//testsuite/@tests, //testsuite/@failures, //testsuite/@errors)"), "311");
  EXPECT_EQ(value("//testcase[failure]/@name"), "Shop.\"Orders\"");
  EXPECT_EQ(value("//failure/@message"), "deadlock: shop.cpp:33");
  EXPECT_THAT(value("//failure"), HasSubstr("]]><&\\x01#1 waits for mutex stock"));
  EXPECT_EQ(value("//testcase[not(failure or error)]/system-out"), "1,000 runs");
}

}  // namespace
}  // namespace reweave::test

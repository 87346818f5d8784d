// The search against unreduced enumeration, on generated programs.
//
// The seed is fixed. For a longer hunt: REWEAVE_TEST_SEED=7 REWEAVE_TEST_SCALE=100 exhaustive_test
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "tests/exhaustive/subject.h"

namespace reweave::test {
namespace {

using Theme = std::vector<Do>;
using Outcomes = std::set<std::string>;
using enum Do;

// Instructions are drawn from one or two themes, so that they meet on the same objects.
const Theme kAtomics{load, store, exchange, compare_exchange, store_both, skip_if_zero};
const Theme kMutexes{count_locked, lock, lock, unlock, try_lock, timed_lock, sleep};
const Theme kRwLocks{read_locked, write_locked, try_read_locked, try_write_locked};
const Theme kConditions{wait, timed_wait, notify_one, notify_all, sleep};
const Theme kSemaphores{post, post, acquire, try_acquire, timed_acquire, skip_if_zero};
const Theme kFutexes{futex_wait, futex_wake, store, call_once};
const Theme kChannels{send,  receive, try_send,        try_receive,
                      close, size,    select_receives, select_send_or_receive};
const Theme kTimers{select_timer, select_timer, stop_timer, reset_timer, send, try_send, sleep};
const Theme kTasks{start_child, join_child, exchange, done, wait_for_group, yield, fail_if_zero};
const Theme kSystem{arrive, arrive, write_pipe, read_pipe, poll_pipe};
const Theme kCallbacks{stop_callback, reset_callback, load, sleep};
const Theme kLoops{await_flag, await_flag_locked, count_spin_locked, count_try_locked, exchange, load};
const std::vector kThemes{kAtomics,  kMutexes, kRwLocks, kConditions, kSemaphores, kFutexes,
                          kChannels, kTimers,  kTasks,   kSystem,     kCallbacks};

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : usual;
}

template <class Property>
void expect_property(int cases, Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = setting("REWEAVE_TEST_SEED", 1);
  parameters.maxSuccess = cases * setting("REWEAVE_TEST_SCALE", 1);
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

int number_in(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

Theme any_theme() {
  Theme theme;
  for (int count = number_in(1, 2); count > 0; --count) {
    const Theme& more = kThemes.at(number_in(0, static_cast<int>(kThemes.size()) - 1));
    theme.insert(theme.end(), more.begin(), more.end());
  }
  return theme;
}

Script any_script(const Theme& theme, int most_tasks, int most_instructions) {
  Script script;
  script.tasks.resize(number_in(2, most_tasks));
  const int tasks = static_cast<int>(script.tasks.size());
  for (int index = 0, count = number_in(tasks, most_instructions); index < count; ++index) {
    const Do what = theme.at(number_in(0, static_cast<int>(theme.size()) - 1));
    script.tasks.at(index < tasks ? index : number_in(0, tasks - 1)).push_back({what, number_in(0, 1)});
  }
  return script;
}

/// The first task raises the flag before it can wait for it, so every loop can end.
Script any_script_with_loops(int most_instructions) {
  Script script = any_script(kLoops, 3, most_instructions);
  const auto awaits = [](Instruction it) { return it.what == await_flag || it.what == await_flag_locked; };
  if (std::ranges::any_of(script.tasks,
                          [&](const auto& task) { return std::ranges::any_of(task, awaits); })) {
    script.tasks[0].insert(std::ranges::find_if(script.tasks[0], awaits), {raise_flag});
  }
  return script;
}

/// Discards the case if the search is too big for a test.
Searched finish(Subject& subject, const SearchSetup& setup) {
  Searched searched = subject.search(setup);
  RC_PRE(!searched.is_too_big);
  RC_ASSERT(searched.is_finished);
  return searched;
}

SearchSetup unreduced(SearchSetup setup) {
  setup.options.reduces = false;
  return setup;
}

SearchSetup in_parallel(SearchSetup setup) {
  setup.jobs = 3;
  return setup;
}

SearchSetup with_bound(SearchSetup setup, int preemptions) {
  setup.options.bounds.preemptions = preemptions;
  return setup;
}

Outcomes missing_from(const Outcomes& found, const Outcomes& expected) {
  Outcomes missing;
  std::ranges::set_difference(expected, found, std::inserter(missing, missing.end()));
  return missing;
}

void expect_same_outcomes(const Script& script, const SearchSetup& setup) {
  RC_LOG() << script << '\n';
  Subject subject(script);
  SearchSetup oracle = unreduced(setup);
  oracle.cuts_loops = true;
  const Outcomes expected = finish(subject, oracle).outcomes;
  RC_ASSERT(finish(subject, setup).outcomes == expected);
  RC_ASSERT(finish(subject, in_parallel(setup)).outcomes == expected);
}

/// A bounded search may try more than its bound asks for, but never less.
void expect_bound_covered(const Script& script, const SearchSetup& unbounded) {
  const SearchSetup setup = with_bound(unbounded, number_in(0, 2));
  RC_LOG() << script << " with " << setup.options.bounds.preemptions << " preemptions\n";
  Subject subject(script);
  const Outcomes expected = finish(subject, unreduced(setup)).outcomes;
  const Outcomes found = finish(subject, in_parallel(setup)).outcomes;
  RC_ASSERT(missing_from(found, expected) == Outcomes());
  RC_ASSERT(missing_from(finish(subject, unbounded).outcomes, found) == Outcomes());
}

TEST(Property, ReductionKeepsEveryOutcome) {
  expect_property(120, [] {
    SearchSetup setup;
    setup.options.bounds.spurious_wakeups = number_in(0, 2);
    expect_same_outcomes(any_script(any_theme(), 4, 6), setup);
  });
}

TEST(Property, ReductionKeepsEveryOutcomeOfALateClock) {
  expect_property(10, [] {
    SearchSetup setup{.clock = Clock::late};
    setup.options.bounds.late_timers = number_in(1, 2);
    Theme theme = any_theme();
    theme.insert(theme.end(), 3, sleep);
    expect_same_outcomes(any_script(theme, 2, 4), setup);
  });
}

TEST(Property, SettingIdleTurnsAsideKeepsEveryOutcome) {
  expect_property(20, [] { expect_same_outcomes(any_script_with_loops(4), {}); });
}

/// The first two tasks can refuse each other for ever. Enumeration cannot finish that, even with its loops
/// cut.
TEST(Property, CuttingLivelocksKeepsEveryOutcome) {
  expect_property(4, [] {
    Script script = any_script({count_locked, try_lock, exchange, load}, 3, 3);
    for (const int which : {0, 1}) {
      auto& task = script.tasks.at(which);
      task.insert(task.begin() + number_in(0, static_cast<int>(task.size())), {count_both_locked, which});
    }
    RC_LOG() << script << '\n';
    Subject subject(script);
    const Outcomes expected = finish(subject, {.cuts_loops = true}).outcomes;
    RC_ASSERT(missing_from(finish(subject, in_parallel({})).outcomes, expected) == Outcomes());
  });
}

TEST(Property, ABoundedSearchHasEveryOutcomeWithinItsBound) {
  expect_property(40, [] { expect_bound_covered(any_script(any_theme(), 4, 7), {}); });
}

TEST(Property, ABoundedSearchHasEveryOutcomeOfLoopsWithinItsBound) {
  expect_property(6, [] { expect_bound_covered(any_script_with_loops(3), {}); });
}

TEST(Property, ABoundThatCutsNothingGivesEveryOutcome) {
  expect_property(30, [] {
    const Script script = any_script(any_theme(), 3, 5);
    RC_LOG() << script << '\n';
    Subject subject(script);
    RC_ASSERT(finish(subject, in_parallel(with_bound({}, 100))).outcomes == finish(subject, {}).outcomes);
  });
}

/// These programs are too big to enumerate. Random runs also share no code with the search.
TEST(Property, RandomRunsFindNoOtherOutcome) {
  expect_property(30, [] {
    const Script script = any_script(any_theme(), 4, 10);
    RC_LOG() << script << '\n';
    Subject subject(script);
    SearchSetup setup;
    setup.options.bounds.spurious_wakeups = 2;
    const Outcomes found = finish(subject, setup).outcomes;
    RC_ASSERT(missing_from(found, subject.search({.random_runs = 1000}).outcomes) == Outcomes());
  });
}

/// Each of these instructions notes what came before it on its object, so outcomes and orders are one to one.
TEST(Property, NoOrderIsCompletedTwice) {
  expect_property(30, [] {
    const Script script = any_script({load, exchange, count_locked, read_locked, write_locked}, 4, 8);
    RC_LOG() << script << '\n';
    Subject subject(script);
    const Searched alone = finish(subject, {});
    RC_ASSERT(alone.runs == alone.outcomes.size());
    RC_ASSERT(finish(subject, in_parallel({})).runs == alone.runs);
  });
}

}  // namespace
}  // namespace reweave::test

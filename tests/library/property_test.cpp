#include <reweave/property.h>

#include <mutex>

#include "tests/library/bubble.h"

namespace bubbles {
namespace {

TEST(Property, ALongListShrinksToItsOneBadElement) {
  const auto short_or_small = [](const std::vector<int>& list) {
    return std::ranges::none_of(list, [](int value) { return value >= 700; });
  };
  const Result result =
      explore_property(rc::gen::resize(100, list_of(200, rc::gen::inRange(0, 1000))), short_or_small);
  EXPECT_THAT(result, EndsIn(Verdict::failure, "[700]"));
  EXPECT_EQ(result.input, "[700]");
}

TEST(Property, InputAndScheduleShrinkTogether) {
  const auto count = [](bool is_atomic) {
    return explore_property(lists_for_tasks(3, 12, rc::gen::inRange(1, 9)), [is_atomic](const auto& lists) {
      std::mutex mutex;
      int total = 0;
      const auto add = [&](int amount) {
        std::unique_lock lock(mutex);
        const int seen = total;
        if (!is_atomic) lock.unlock(), lock.lock();
        return total = seen + amount;
      };
      check_linearizable(lists, add, 0, [](int& model, int amount) { return model += amount; });
    });
  };
  expect_pass(count(true));
  const Result lost = count(false);
  EXPECT_THAT(lost, EndsIn(Verdict::failure, "no sequential order"));
  EXPECT_EQ(lost.input, "[[1], [1]]");
  EXPECT_EQ(lost.preemptions, 1);
}

TEST(Property, AStaleReadIsNotLinearizable) {
  // Each task alone could have seen these results. Only the order in real time rules them out.
  const auto stale = [] {
    const auto perform = [](char operation) { return operation == 'r' ? (sleep_for(1s), 0) : 1; };
    const auto apply = [](int& model, char operation) { return operation == 'r' ? model : model = 1; };
    check_linearizable<char>({{'w'}, {'r', 'r'}}, perform, 0, apply);
  };
  EXPECT_THAT(explore(stale), EndsIn(Verdict::failure, "no sequential order"));
}

TEST(Property, LinearizabilityIsOnlyCheckedInABubble) {
  const auto check_outside = [] {
    check_linearizable<int>({{1}}, [](int value) { return value; }, 0, [](int&, int value) { return value; });
  };
  EXPECT_EQ(usage_error(check_outside), "reweave::check_linearizable was called outside a bubble");
}

TEST(Property, TakesRapidChecksAssertions) {
  const Result result = explore_property(rc::gen::inRange(0, 100), [](int value) {
    RC_PRE(value % 2 == 0);
    RC_ASSERT(value < 1);
  });
  EXPECT_THAT(result, EndsIn(Verdict::failure, "RC_ASSERT(value < 1)"));
  EXPECT_NE(result.input, "1");
}

TEST(Property, DiscardingEveryInputIsNoPass) {
  const auto digits = rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 10));
  const Result vacuous = explore_property(digits, [](int digit) { RC_PRE(digit > 9); });
  EXPECT_EQ(vacuous.verdict, Verdict::inconclusive);
  EXPECT_THAT(vacuous.report, HasSubstr("discarded each of its first 500 inputs"));
  expect_pass(explore_property(digits, [](int digit) { RC_PRE(digit == 9); }));
}

TEST(Property, AChangedGeneratorDoesNotTripOverItsHistory) {
  const Options options{.name = "one test"};
  const auto lists = list_of(50, rc::gen::inRange(0, 1000));
  const auto run = [&](const auto& generator, auto body) {
    detail::enter_test({.name = options.name});  // As in a new process, this is the first call of that name.
    return explore_property(generator, body, options);
  };
  EXPECT_EQ(run(lists, [](const std::vector<int>& list) { return list.size() < 3; }).input, "[0, 0, 0]");
  expect_pass(run(rc::gen::inRange(0, 1000), [](int value) { return value >= 0; }));
}

TEST(Property, RefusesWhatCannotBeDone) {
  const auto none = rc::gen::suchThat(rc::gen::inRange(0, 1000), [](int value) { return value < 0; });
  const Result result = explore_property(none, [](int /*value*/) {});
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(result.report, HasSubstr("the generator gave no input"));
  EXPECT_THROW(
      static_cast<void>(explore_property(none, [](int /*value*/) {}, {.strategy = Strategy::exhaustive})),
      UsageError);
}

}  // namespace
}  // namespace bubbles

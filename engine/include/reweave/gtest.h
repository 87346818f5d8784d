// Bubbles as GoogleTest tests:
//
//     REWEAVE_TEST(Cache, Expires) { ... }
//     REWEAVE_TEST(Cache, Refreshes, .runs = 10'000) { ... }    // The rest initialises reweave::Options.
//     REWEAVE_TEST_F(CacheTest, Evicts) { ... }                 // The fixture is built in each run.
//
// EXPECT_* and ASSERT_* work in any task, and the first that fails ends the run. With this header in the
// program, that also holds for a body that a test gives to reweave::explore itself.
#pragma once

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "reweave/reweave.h"

namespace reweave {
namespace detail {

inline constexpr std::string_view kSkipRemark = "The test skipped itself: ";

/// In a worker, it takes the place of GoogleTest's own reporter.
class WorkerReporter final : public ::testing::ScopedFakeTestPartResultReporter {
 public:
  static void install() {
    static const auto* const kOnly = new WorkerReporter();
    static_cast<void>(kOnly);
  }

  /// Whether the present run has met GTEST_SKIP.
  static inline bool skipped = false;

  void ReportTestPartResult(const ::testing::TestPartResult& part) override {
    if (part.skipped()) {
      skipped = true;
      remark(std::string(kSkipRemark) + part.message());
    }
    if (!part.failed()) return;
    const std::string_view path = part.file_name() != nullptr ? part.file_name() : "unknown file";
    fail_run(std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(part.line_number()) + ": " +
             part.message());
  }

 private:
  WorkerReporter() : ScopedFakeTestPartResultReporter(INTERCEPT_ALL_THREADS, nullptr) {}
};

class TestNamer final : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& test) override {
    const std::string name = std::string(test.test_suite_name()) + "." + test.name();
    enter_test({name, "--gtest_filter=" + name, WorkerReporter::install});
  }
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { leave_test(); }
};

inline const bool kTestsAreNamed =
    (::testing::UnitTest::GetInstance()->listeners().Append(new TestNamer), true);

/// What GoogleTest builds in place of the fixture. Only the suite's set-up and tear-down happen out here.
template <class Fixture>
class OutsideFixture : public ::testing::Test {
  struct Opened : Fixture {
    static void set_up() { Fixture::SetUpTestSuite(); }
    static void tear_down() { Fixture::TearDownTestSuite(); }
  };

 public:
  static void SetUpTestSuite() { Opened::set_up(); }
  static void TearDownTestSuite() { Opened::tear_down(); }
};

template <class Fixture>
class InsideFixture : public Fixture {
 public:
  void run_in_bubble() {
    WorkerReporter::skipped = false;
    this->SetUp();
    if (!WorkerReporter::skipped) run_body();
    this->TearDown();
  }

 private:
  virtual void run_body() = 0;
  void TestBody() final {}  // NOLINT(readability-identifier-naming)
};

}  // namespace detail

/// Unless `result` is a pass, fails the present test with its report. For TEST_P, properties and the like.
inline void expect_pass(const Result& result, const Location& where = Location::here()) {
  if (!result.passed()) {
    ADD_FAILURE_AT(where.file, where.line) << result.report;
    return;
  }
  for (const std::string& remark : result.remarks) {
    if (remark.starts_with(detail::kSkipRemark)) GTEST_SKIP() << remark.substr(detail::kSkipRemark.size());
  }
}

}  // namespace reweave

#define REWEAVE_TEST(suite, name, ...)                                                         \
  static void reweave_##suite##_##name##_body();                                               \
  GTEST_TEST(suite, name) {                                                                    \
    ::reweave::expect_pass(                                                                    \
        ::reweave::explore(reweave_##suite##_##name##_body, ::reweave::Options{__VA_ARGS__})); \
  }                                                                                            \
  static void reweave_##suite##_##name##_body()

// The test is registered under the fixture's type, so that it can share a suite with TEST_F.
#define REWEAVE_TEST_F(fixture, name, ...)                                                           \
  class fixture##_##name##_Bubble final : public ::reweave::detail::InsideFixture<fixture> {         \
    void run_body() override;                                                                        \
  };                                                                                                 \
  GTEST_TEST_(fixture, name, ::reweave::detail::OutsideFixture<fixture>,                             \
              ::testing::internal::GetTypeId<fixture>()) {                                           \
    ::reweave::expect_pass(                                                                          \
        ::reweave::explore([] { ::std::make_unique<fixture##_##name##_Bubble>()->run_in_bubble(); }, \
                           ::reweave::Options{__VA_ARGS__}));                                        \
  }                                                                                                  \
  void fixture##_##name##_Bubble::run_body()

// What one test needs next on its way to a status.
//
//   pins ── first ── search ──(a run fails)── suspicion ──(none has passed)── find_pass ── native ── done
//                      └────── apart ─────────────┘ (it failed beside a test that may have disturbed it)
#pragma once

#include "replay/suite/slice.h"
#include "report/suite/result.h"

namespace reweave::replay {

/// What a slice may take.
struct Allowance {
  std::size_t jobs = 1;
  std::optional<Nanoseconds> soft;  ///< No run starts after this.
  std::optional<Nanoseconds> hard;  ///< It is cut short after this, unless it has a failure to shrink.
  std::optional<Nanoseconds> shrink_time;
  std::optional<std::chrono::steady_clock::time_point> end;  ///< Of the whole suite.
  bool is_only_search = false;  ///< Other tests wait for this one, so it gets no later slice.
};

/// The files and addresses that a test's runs have used outside their own folder and ports.
struct Footprint {
  std::set<std::string> names;
  bool has_more = false;  ///< It has used too many to list, or has started processes that run natively.

  [[nodiscard]] bool is_empty() const { return names.empty() && !has_more; }
  [[nodiscard]] bool shares_name_with(const Footprint& other) const;
};

class TestState {
 public:
  enum class Stage : std::uint8_t { first, pins, search, suspicion, apart, find_pass, native, done };

  /// Both must outlive this.
  TestState(const SuiteTest& test, const CampaignOptions& options);

  [[nodiscard]] const SuiteTest& test() const { return *test_; }
  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] const report::TestOutcome& outcome() const { return outcome_; }
  [[nodiscard]] const Footprint& footprint() const { return footprint_; }
  /// If its last slice was cut short: the time that it had.
  [[nodiscard]] std::optional<Nanoseconds> cut_at() const { return cut_at_; }
  /// It is never to run beside a test that may have a footprint.
  [[nodiscard]] bool stays_apart() const { return stays_apart_; }

  /// Not at Stage::suspicion or Stage::done.
  TestSlice next_slice(const Allowance& allowance);
  void take(SliceResult result);

  /// At Stage::suspicion. The failure stands, or is to be tried again away from `neighbour`.
  void accept_failure();
  void doubt_failure(const TestState& neighbour);

  void finish(report::Status status, report::Reason reason, std::string detail = {});
  /// There will be no more slices.
  void stop(bool is_interrupted);
  report::TestOutcome release() { return std::move(outcome_); }

 private:
  [[nodiscard]] std::uint64_t runs_left() const;
  [[nodiscard]] std::uint64_t runs_of_next_slice() const;
  [[nodiscard]] std::optional<Nanoseconds> native_timeout() const;
  void note_footprint(const CampaignResult& result);
  void take_fixture(SliceResult result);
  void take_native(const SliceResult& result);
  void take_pass_search(const CampaignResult& result);
  void take_search(CampaignResult result);
  void take_pass(CampaignResult result);
  void call_flaky(report::Reason reason = report::Reason::none);
  void go_on_searching();

  const SuiteTest* test_;
  const CampaignOptions* options_;
  report::TestOutcome outcome_;
  Stage stage_ = Stage::first;
  Footprint footprint_;
  std::optional<CampaignResult> failure_;  ///< Of the last slice, until it is accepted.
  std::optional<Nanoseconds> limit_;       ///< Of the last slice.
  std::optional<Nanoseconds> cut_at_;
  std::uint64_t slices_ = 0;
  std::uint64_t most_runs_ = kUnlimited;  ///< Set once it goes on without lateness.
  std::size_t pins_done_ = 0;
  std::uint64_t failed_runs_ = 0;  ///< While none has passed.
  Nanoseconds time_of_failed_runs_{};
  bool has_passed_ = false;
  bool is_only_search_ = false;
  bool is_spent_ = false;  ///< More runs could show nothing new.
  bool stays_apart_ = false;
  bool is_failure_doubtful_ = false;  ///< Too doubtful to report without another try.
};

}  // namespace reweave::replay

// Shares a suite's time among its tests.
//
// Half of it is set aside for every test's first few runs. A slice that outlasts its share is cut short, so a
// stuck test holds nobody up, and is tried again later with four times as long.
#pragma once

#include "replay/suite/test_state.h"

namespace reweave::replay {

class Budget {
 public:
  /// Starts the clock.
  Budget(const CampaignOptions& options, std::size_t tests);

  [[nodiscard]] Nanoseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

  /// Every test has been started. Without --time, the default minute counts from here.
  void note_all_started();

  /// Whether it is worth starting the test's next slice.
  [[nodiscard]] bool has_time_for(const TestState& state) const;

  /// `unstarted` and `unfinished` count tests, this one among them.
  [[nodiscard]] Allowance allowance(const TestState& state, std::size_t unstarted,
                                    std::size_t unfinished) const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  [[nodiscard]] Nanoseconds left() const;
  [[nodiscard]] Nanoseconds share(Nanoseconds time, std::size_t tests) const;

  const CampaignOptions* options_;
  std::size_t tests_;
  Time start_ = std::chrono::steady_clock::now();
  std::optional<Time> end_;
};

}  // namespace reweave::replay

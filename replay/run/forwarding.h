// Gives a wrapper the output of one run of its program.
//
// That is the reported run, which is known only at the end. But a wrapper may be waiting for what a server or
// a step of preparation prints, so the first run of such a program is passed on as it goes.
#pragma once

#include <array>

#include "replay/run/job.h"
#include "replay/run/offer.h"

namespace reweave::replay {

class Forwarding {
 public:
  /// For a program that no wrapper is waiting for.
  Forwarding() = default;
  /// Takes the offer's standard output and error.
  explicit Forwarding(Offer& offer);

  /// Whether the wrapper takes the output somewhere, so that none of it may be dropped.
  [[nodiscard]] bool is_read() const { return is_read_; }
  [[nodiscard]] bool separates_error() const { return separates_error_; }

  /// Passes on what the first run has written since the last call. False if a reader has gone.
  bool pump(const Job& job);

  /// Sets the output that a recording keeps, and the streams that `finish` needs.
  void capture(const Job& job, bool is_first_run, recorder::Run& run) const;

  /// Passes on the reported run's output, less the beginning that has gone already unless it is wanted
  /// `whole`.
  void finish(const recorder::Streams& streams, bool whole);

 private:
  std::array<Descriptor, 2> targets_;
  std::array<std::size_t, 2> passed_on_{};
  bool is_read_ = false;
  bool separates_error_ = false;
  bool saves_output_ =
      false;  ///< Standard output goes to a file. It is then a result, and no part of a report.
};

}  // namespace reweave::replay

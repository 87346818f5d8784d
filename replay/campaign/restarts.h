// Decides whether a campaign's runs may start from snapshots, and checks a sample of those that did.
//
// A snapshot only saves time, so a run from one must be the very run that a fresh process makes. If one is
// not, the campaign does without them and begins again.
#pragma once

#include <cstdint>

#include "replay/run/session.h"

namespace reweave::replay {

class Restarts {
 public:
  /// A body may share statics with earlier runs only if `may_share`.
  Restarts(Session& session, bool may_share) : session_(&session), may_share_(may_share) {}

  /// Completes the order for the next batch.
  void assign(Order& order) const;

  /// The batch is back. If it is time, makes its last run again in a fresh process, which may overwrite the
  /// lane. Returns false if the two differ.
  bool learn(const Job& job);

  /// A run that started in this way has not shown in a fresh process, so no other will start so.
  void distrust(RunStart start);

  /// For a program whose runs depend on more than their schedule.
  void turn_off(ForkReason reason);

  /// Why the last run that needed a new worker did.
  [[nodiscard]] ForkCause fork_cause() const { return fork_cause_; }

 private:
  Session* session_;
  bool may_share_;
  bool is_off_ = false;
  ForkCause fork_cause_;
  std::uint64_t runs_ = 0;
  std::uint64_t next_check_ = 32;  ///< In runs.
};

}  // namespace reweave::replay

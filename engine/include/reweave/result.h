// What explore found.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reweave/verdict.h"

namespace reweave {

struct Result {
  Verdict verdict = Verdict::inconclusive;
  /// Up to and including the first failing one.
  std::uint64_t runs = 0;
  /// The recording to replay: the shrunk failure, or on a pass the first run. Empty if no run was made.
  std::string id;
  /// What `reweave run` would have printed. After a failure it ends with the command that replays it.
  std::string report;
  /// The failed check, the signal or the like, on its own. A deadlock or a leak has only its report.
  std::string message;
  /// The generated input of the recording, as RapidCheck shows it.
  std::string input;
  /// Caveats that the recorded run left.
  std::vector<std::string> remarks;

  std::uint64_t seed = 0;
  // Of the recording.
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;
  std::uint64_t tasks = 0;
  std::uint64_t trace_hash = 0;

  /// Strategy::exhaustive has covered every schedule.
  bool exhausted = false;
  /// A fresh process repeated the recording.
  bool reproducible = false;

  [[nodiscard]] bool passed() const { return verdict == Verdict::pass; }
};

}  // namespace reweave

// Runs a failure again with one thing changed, to see whether that thing matters.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "replay/run/session.h"

namespace reweave::replay {

/// Only this much of a run is directed. The default policy does the rest.
inline constexpr std::uint64_t kMostDirectedSteps = 1 << 20;

/// What a run is made from.
struct Variant {
  Schedule schedule;
  Settings settings;
};

class Retrials {
 public:
  /// `failure` must outlive this. `cause` is as in Recording::cause.
  Retrials(Session& session, const recorder::Run& failure, std::string cause);

  [[nodiscard]] Session& session() const { return *session_; }
  [[nodiscard]] const recorder::Run& failure() const { return *failure_; }

  /// The failure as it is.
  [[nodiscard]] Variant original() const;

  /// Runs it with limits that end a hang sooner than its settings would.
  recorder::Run run(const Variant& variant);

  /// Whether `run` has the failure's verdict and cause.
  bool is_alike(const recorder::Run& run);

  bool fails(const Variant& variant) { return is_alike(run(variant)); }
  bool passes(const Variant& variant) { return run(variant).outcome.ending == Ending::completed; }

 private:
  Session* session_;
  const recorder::Run* failure_;
  std::string cause_;
  std::unordered_map<std::uint64_t, bool> is_alike_;  ///< By fingerprint.
};

}  // namespace reweave::replay

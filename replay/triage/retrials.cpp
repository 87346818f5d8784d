#include "replay/triage/retrials.h"

#include <algorithm>

#include "replay/run/fingerprint.h"

namespace reweave::replay {
namespace {

/// An edit may make a task poll for ever, so a variant gets only a few times the steps of the failure.
constexpr std::uint64_t kStepsFactor = 4;
constexpr std::uint64_t kSpareSteps = 100'000;
/// A variant is taken to hang after this long. Whatever is reported is checked with the real timeout.
constexpr Nanoseconds kQuickHangTimeout = std::chrono::milliseconds(40);

Settings with_quick_limits(Settings settings, const Outcome& failure) {
  settings.max_steps = std::min(settings.max_steps, failure.steps * kStepsFactor + kSpareSteps);
  if (failure.verdict() == Verdict::hang || failure.verdict() == Verdict::leak ||
      !failure.has(trait::kWaitedOutside)) {
    settings.hang_timeout = std::min(settings.hang_timeout, kQuickHangTimeout);
  }
  if (failure.ending == Ending::step_limit)
    settings.max_steps = std::min(settings.max_steps, kMostDirectedSteps);
  return settings;
}

}  // namespace

Retrials::Retrials(Session& session, const recorder::Run& failure, std::string cause)
    : session_(&session), failure_(&failure), cause_(std::move(cause)) {
  is_alike_[fingerprint(failure)] = true;
}

Variant Retrials::original() const {
  return {anchored_directives_of(failure_->trace, kMostDirectedSteps), failure_->settings};
}

recorder::Run Retrials::run(const Variant& variant) {
  Trial trial = directed_trial(*failure_, variant.schedule);
  trial.settings = with_quick_limits(variant.settings, failure_->outcome);
  trial.may_restore = true;
  return session_->run(trial);
}

bool Retrials::is_alike(const recorder::Run& run) {
  if (run.outcome.verdict() != failure_->outcome.verdict()) return false;
  const auto [known, is_new] = is_alike_.try_emplace(fingerprint(run));
  if (is_new) {
    recorder::Run detailed = session_->run(exact_trial(run));
    known->second = session_->diagnose(detailed) == cause_;
  }
  return known->second;
}

}  // namespace reweave::replay

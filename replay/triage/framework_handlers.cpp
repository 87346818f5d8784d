#include "replay/triage/framework_handlers.h"

#include <algorithm>
#include <csignal>

#include "replay/run/test_output.h"

namespace reweave::replay {
namespace {

constexpr std::uint32_t bits_of(std::initializer_list<int> signals) {
  std::uint32_t bits = 0;
  for (const int signal : signals) bits |= 1U << (signal - 1);
  return bits;
}

/// Without its timeout, a test that polls for ever would go on to --max-steps. It gets this many further
/// steps.
constexpr std::uint64_t kStepsPastTimeout = 1'000'000;

}  // namespace

recorder::Run without_framework_handlers(Session& session, recorder::Run run) {
  if (!reports_caught_signal(run.output)) return run;
  Trial trial = directed_trial(run, directives_of(run.trace));
  trial.settings.unhandled_signals = bits_of({SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT});
  if (recorder::Run crash = session.run(trial);
      crash.outcome.ending == Ending::signal && !reports_caught_signal(crash.output))
    return crash;
  trial.settings.unhandled_signals = bits_of({SIGALRM});
  trial.settings.max_steps = std::min(run.settings.max_steps, run.outcome.steps + kStepsPastTimeout);
  recorder::Run bare = session.run(trial);
  bare.settings.max_steps = run.settings.max_steps;
  const Ending ending = bare.outcome.ending;
  return ending == Ending::deadlock || ending == Ending::spin || ending == Ending::external_wait ? bare : run;
}

}  // namespace reweave::replay

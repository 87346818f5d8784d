#include "replay/triage/shrink_input.h"

#include <algorithm>
#include <array>

#include "engine/protocol/input_path.h"
#include "replay/triage/judge.h"

namespace reweave::replay {
namespace {

using recorder::Run;

/// Runs for each candidate and method. A quick descent comes first, and a thorough one once runs are short.
constexpr std::array<std::uint64_t, 2> kEfforts{32, 1024};
constexpr std::uint64_t kMostStepsPerSearch = 1'000'000;
constexpr std::uint32_t kPctDepth = 3;

std::optional<InputPath> input_path_of(const Run& run) {
  const recorder::Note* note = run.trace.note(NoteKind::test_input);
  return note != nullptr ? parse_input_path(note->text) : std::nullopt;
}

class InputShrinker {
 public:
  InputShrinker(Session& session, const recorder::Recording& failure, InputPath input_path,
                ShrinkBudget& budget)
      : session_(&session), failure_(&failure), budget_(&budget), input_(std::move(input_path)) {
    input_.shown_hash = 0;
  }

  std::optional<Run> run() && {
    for (const std::uint64_t effort : kEfforts) {
      while (descend(effort)) {
      }
    }
    return std::move(best_);
  }

 private:
  [[nodiscard]] const Run& current() const { return best_ ? *best_ : failure_->run; }

  /// Moves to the first shrink that fails, and returns whether there was one.
  bool descend(std::uint64_t effort) {
    const Schedule schedule = directives_of(current().trace);
    InputPath candidate = input_;
    candidate.path.push_back(0);
    for (; budget_->allows(0); ++candidate.path.back()) {
      Trial trial = directed_trial(current(), schedule);
      trial.test_input = to_text(candidate);
      trial.may_restore = true;
      const Run alike = session_->run(trial);
      const std::optional<InputPath> used = input_path_of(alike);
      if (used && used->path != candidate.path) return false;  // That was the last shrink.
      if (used && (accept(alike) || search(std::move(trial), alike.outcome.steps, effort))) {
        input_ = std::move(candidate);
        return true;
      }
    }
    return false;
  }

  bool search(Trial trial, std::uint64_t steps, std::uint64_t effort) {
    trial.directives.clear();
    trial.shared_steps = kMostStepsPerSearch;  // Or each run would walk to the input again.
    const auto runs = static_cast<std::uint32_t>(std::min(effort, 1 + kMostStepsPerSearch / (steps + 1)));
    return std::ranges::any_of(std::array{Method::random, Method::pct}, [&](Method method) {
      trial.plan = {.method = method,
                    .seed = fold(input_.seed, ++searches_),
                    .runs = runs,
                    .parameter = kPctDepth,
                    .length = steps};
      return accept(session_->run(trial));
    });
  }

  bool accept(const Run& run) {
    if (run.outcome.ending != failure_->run.outcome.ending) return false;
    std::optional<Run> detailed = repeat_with_cause(*session_, run, failure_->cause);
    if (!detailed) return false;
    best_ = std::move(detailed);
    return true;
  }

  Session* session_;
  const recorder::Recording* failure_;
  ShrinkBudget* budget_;
  InputPath input_;
  std::optional<Run> best_;
  std::uint64_t searches_ = 0;
};

}  // namespace

std::optional<Run> shrink_input(Session& session, const recorder::Recording& failure, ShrinkBudget& budget) {
  std::optional<InputPath> input_path = input_path_of(failure.run);
  return input_path ? InputShrinker(session, failure, std::move(*input_path), budget).run() : std::nullopt;
}

}  // namespace reweave::replay

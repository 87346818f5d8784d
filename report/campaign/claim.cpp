#include "report/campaign/claim.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "engine/protocol/choice.h"
#include "recorder/symbols/atomic_use.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

using exploration::Gap;

struct GapWording {
  std::string_view name;
  std::string_view reason;
};

constexpr std::array kGapWordings = std::to_array<GapWording>({
    {"nondeterministic", "the program is nondeterministic: the same choices led to different steps"},
    {"too-long",
     "a run passed 65,536 steps, as one does if it waits in a loop that changes something each time round, "
     "such as a counter"},
    {"too-many-tasks", "a run started more than 255 tasks"},
    {"hidden-loop",
     "a loop ended for no reason that the search could see: it waits for code built without `reweave cc` or "
     "for a file, or it retries in step with another task"},
    {"hidden-atomics",
     "the program synchronises through atomics, whose loads a plain build hides; build it with `reweave cc`"},
    {"clock", "tasks read the clock, or one that never blocks outlasts a timer, so their speed matters"},
    {"outside", "the program waits on the outside, whose timing is not part of a schedule"},
    {"unmodelled",
     "the program uses operations whose order the search does not model, such as signals, child processes, "
     "a file or the working directory that two tasks use, or a library's own writes to an atomic"},
    {"cut-short", "a run did not come to its end"},
    {"busy-atomics", "one atomic operation in the code ran more than a thousand times, and was then no step"},
});
static_assert(kGapWordings.size() == exploration::kGaps);
static_assert(exploration::kMaxDepth == 65'536 && exploration::kMaxSearchedTasks == 255);

const Exhaustion& exhaustion_of(const CampaignResult& result) {
  return result.coverage.exhaustion.value();  // NOLINT(bugprone-unchecked-optional-access): see claim.h.
}

std::vector<GapWording> gaps_of(const CampaignResult& result) {
  exploration::Observations observations = exhaustion_of(result).observations;
  if (!result.deterministic) observations.add(Gap::diverged);
  std::vector<GapWording> gaps;
  for (std::uint8_t gap = 0; gap < exploration::kGaps; ++gap) {
    if (observations.has(Gap{gap})) gaps.push_back(kGapWordings[gap]);
  }
  return gaps;
}

std::optional<std::uint32_t> covered_preemptions(const CampaignResult& result) {
  const Exhaustion& search = exhaustion_of(result);
  return gaps_of(result).empty() && !search.is_contradicted ? search.covered_preemptions : std::nullopt;
}

bool has_claim(const CampaignResult& result) {
  return result.coverage.exhausted || (result.findings.empty() && covered_preemptions(result));
}

std::vector<std::string> assumptions_of(const CampaignResult& result) {
  const Exhaustion& search = exhaustion_of(result);
  std::vector<std::string> lines;
  const bool has_locked_steps = (result.tally.traits & trait::kLockedSteps) != 0;
  if ((result.tally.traits & trait::kInstrumented) == 0 && has_locked_steps) {
    lines.emplace_back(
        "plain build: tasks share data only under locks and the like, or through atomic read-modify-writes "
        "and seq_cst stores; data races, atomic loads and weaker stores are invisible (`reweave cc` shows "
        "them)");
  } else if ((result.tally.traits & trait::kInstrumented) == 0) {
    lines.emplace_back(
        "plain build: tasks share data only under locks and the like, with no data races and no atomics "
        "(`reweave cc` checks the first and explores the second)");
  } else {
    lines.push_back(fmt::format(
        "instrumented build: {} to use no atomics{}",
        search.races == Races::fail
            ? "it is free of data races, and any code built without `reweave cc` is assumed to be, and"
            : "it is assumed to be free of data races, since they were not failures, and any code built "
              "without `reweave cc`",
        has_locked_steps ? " but read-modify-writes and seq_cst stores" : ""));
  }
  lines.emplace_back(
      "sequential consistency: a load sees the latest store, whatever its memory order, and no "
      "compare-exchange fails spuriously");
  lines.push_back(
      result.clock == Clock::late
          ? fmt::format("late clock: at most {} in a run, it moves to the next timer, or 30 s past it, while "
                        "tasks could run",
                        counted(search.bounds.late_timers, "time"))
          : fmt::format("{} clock: no timer fires while a task has work to do", name_of(result.clock)));
  lines.push_back(
      fmt::format("at most {} in a run", counted(search.bounds.spurious_wakeups, "spurious wakeup")));
  for (const ChoiceTraits& traits : kChoiceTraits) {
    if ((search.observations.bounded_kinds >> raw(traits.kind) & 1U) == 0) continue;
    lines.push_back(fmt::format("at most {} in a run", counted(search.bounds.other_departures, traits.noun)));
  }
  lines.emplace_back(
      "this input, these random bytes and addresses, this time of day and this number of CPUs");
  lines.emplace_back(
      "tasks do not communicate through the captured output, or through what another process does with a "
      "file");
  return lines;
}

/// Signs that an assumption does not hold.
std::vector<std::string> warnings_of(const CampaignResult& result) {
  if (!has_claim(result) || (result.tally.traits & trait::kInstrumented) != 0 || !result.first_pass)
    return {};
  const std::vector<recorder::Module>& modules = result.first_pass->run.trace.modules;
  if (modules.empty() || !recorder::has_code_for_atomics(modules.front())) return {};
  return {
      "the program has code from <atomic>, whose loads a plain build hides, so a schedule that depends on "
      "them "
      "may still fail; build the program with `reweave cc`"};
}

std::string headline(const CampaignResult& result) {
  const Exhaustion& search = exhaustion_of(result);
  const std::string effort =
      fmt::format("{} completed, {} abandoned", counted(result.runs, "run"), search.abandoned);
  const std::optional<std::uint32_t> covered = covered_preemptions(result);
  if (result.coverage.exhausted) {
    return fmt::format("Exhausted: every schedule {} ({}).",
                       result.findings.empty() ? "passes" : "was covered", effort);
  }
  if (const std::vector<GapWording> gaps = gaps_of(result); !gaps.empty()) {
    std::string line = "Not exhausted, and nothing is claimed for other schedules";
    for (const char* joint = ": "; const GapWording& gap : gaps) {
      line.append(std::exchange(joint, "; and ")).append(gap.reason);
    }
    return line + (search.sampled != 0
                       ? fmt::format(". {} drawn at random instead.",
                                     search.sampled == 1 ? "One run was"
                                                         : fmt::format("{} runs were", search.sampled))
                       : ".");
  }
  if (covered == search.bounds.preemptions) {
    return fmt::format("Not exhausted, but every schedule with at most {} passes ({}).",
                       counted(search.bounds.preemptions, "preemption"), effort);
  }
  const std::string stopped = fmt::format(
      "Not exhausted: {} ({}).",
      result.interrupted ? "the search was interrupted" : "the budget ended first; raise --runs or --time",
      effort);
  if (!covered) return stopped + " Nothing is claimed for other schedules.";
  return stopped + fmt::format(" Every schedule with at most {} passes.", counted(*covered, "preemption"));
}

}  // namespace

std::vector<std::string> claim_lines(const CampaignResult& result) {
  if (!result.findings.empty() && exhaustion_of(result).is_contradicted) {
    if (result.findings.front().recording.run.trace.note(NoteKind::weak_memory) != nullptr) {
      return {
          "The exhaustive search passed, but it assumes sequential consistency. A random run without that "
          "assumption then failed."};
    }
    return {
        "The exhaustive search passed, and then a random schedule failed. Either tasks share data in a way "
        "that the search cannot see, such as a data race, a file, or an atomic in code built without "
        "`reweave cc`, or the failure lies past the search's bounds."};
  }
  if (!result.findings.empty() && !result.coverage.exhausted) return {};
  std::vector<std::string> lines{headline(result)};
  if (!has_claim(result)) return lines;
  for (const std::string& warning : warnings_of(result)) lines.push_back("Warning: " + warning + ".");
  lines.emplace_back("That rests on:");
  for (const std::string& assumption : assumptions_of(result)) lines.push_back("  " + assumption);
  return lines;
}

Json claim_json(const CampaignResult& result) {
  const Exhaustion& search = exhaustion_of(result);
  const auto number_if = [](bool is_set, std::uint32_t number) { return is_set ? Json(number) : Json(); };
  const std::optional<std::uint32_t> covered = covered_preemptions(result);
  Json gaps = Json::array();
  for (const GapWording& gap : gaps_of(result)) gaps.push_back({{"name", gap.name}, {"reason", gap.reason}});
  return {{"abandoned", search.abandoned},
          {"random_runs", search.sampled},
          {"bounds",
           {{"preemptions",
             number_if(search.bounds.preemptions != exploration::kUnbounded, search.bounds.preemptions)},
            {"spurious_wakeups", search.bounds.spurious_wakeups},
            {"late_timers", number_if(result.clock == Clock::late, search.bounds.late_timers)}}},
          {"covered_preemptions", number_if(covered.has_value(), covered.value_or(0))},
          {"assumptions", has_claim(result) ? assumptions_of(result) : std::vector<std::string>()},
          {"warnings", warnings_of(result)},
          {"gaps", gaps}};
}

}  // namespace reweave::report

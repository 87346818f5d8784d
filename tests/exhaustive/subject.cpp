#include "tests/exhaustive/subject.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "replay/campaign/campaign.h"
#include "replay/search/exhaustive.h"
#include "replay/search/portfolio.h"

namespace reweave::test {
namespace {

/// In plain runs. One that fails costs a worker, and one that spins has its memory hashed.
constexpr std::uint64_t kCostOfFailure = 100;
constexpr std::uint64_t kCostOfSpinningRun = 20;
constexpr std::uint64_t kMostCost = 8000;
constexpr std::uint64_t kLargestBatch = 256;

std::uint64_t cost_of(const Lane& lane) {
  const bool spins =
      lane.plan.method == Method::exhaustive && exploration::exploration_in(lane).loop_places.size != 0;
  return (lane.tally.runs * (spins ? kCostOfSpinningRun : 1)) +
         (lane.outcome.ending != Ending::completed ? kCostOfFailure : 0);
}

recorder::Launch launch_of(const Script& script, const std::string& ledger) {
  recorder::Launch launch{
      .command = {program("exhaustive/interpreter"), ledger}, .directory = "/", .test = "script"};
  for (std::string& word : script.words()) launch.command.push_back(std::move(word));
  return launch;
}

}  // namespace

std::vector<std::string> Script::words() const {
  std::vector<std::string> words;
  for (const std::vector<Instruction>& task : tasks) {
    std::string& word = words.emplace_back();
    for (const auto& [what, operand] : task) {
      word.append(word.empty() ? "" : " ")
          .append(kDoNames.at(raw(what)))
          .append(" " + std::to_string(operand));
    }
  }
  return words;
}

std::ostream& operator<<(std::ostream& out, const Script& script) {
  for (const std::string& word : script.words()) out << " '" << word << "'";
  return out;
}

void Subject::Unmap::operator()(Ledger* ledger) const { munmap(ledger, sizeof(Ledger)); }

Ledger* Subject::make_ledger(const std::string& path) {
  const replay::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  replay::checked(ftruncate(file.number(), sizeof(Ledger)), "make the ledger");
  return static_cast<Ledger*>(
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0));
}

Subject::Subject(const Script& script)
    : ledger_(make_ledger(folder_ / "ledger")),
      command_(launch_of(script, folder_ / "ledger"),
               replay::engine_variables(launch_of(script, folder_ / "ledger"), {.cpus = 2})),
      factory_(command_.next_offer().value(), recorder::Input{}, {}) {}

void Subject::read_outcomes(const Lane& lane, bool only_completed, Searched& searched) {
  const std::span entries(ledger_->entries.data(), std::exchange(ledger_->size, 0));
  if (only_completed && lane.outcome.has(trait::kRedundant)) return;
  for (const Ledger::Entry& entry : entries) searched.outcomes.emplace(entry.data());
  // A leak is a deadlock of the script's tasks, and has been written down with where each stopped.
  const Verdict verdict = lane.outcome.verdict();
  if (verdict != Verdict::pass && verdict != Verdict::leak) searched.outcomes.emplace(name_of(verdict));
}

Searched Subject::search(const SearchSetup& setup) {
  const replay::CampaignOptions options{.runs = replay::kUnlimited,
                                        .jobs = setup.jobs,
                                        .exhaustive = setup.options,
                                        .settings = {.clock = setup.clock},
                                        .keep_going = true};
  const std::unique_ptr<replay::Planner> planner =
      setup.random_runs != 0
          ? replay::make_portfolio(Strategy::portfolio, 1)
          : replay::make_exhaustive({setup.options, Races::fail, options.runs, setup.jobs, true}, 1);
  const bool goes_one_by_one = setup.jobs == 1 && setup.options.reduces && setup.random_runs == 0;
  ledger_->cuts_loops = setup.cuts_loops;

  Searched searched;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same every time, on purpose.
  std::vector<replay::Job*> out;
  for (std::uint64_t cost = 0; setup.random_runs == 0 || searched.runs < setup.random_runs;) {
    for (std::size_t index = 0; index < setup.jobs; ++index) {
      replay::Job& job = factory_.job(index);
      if (std::ranges::find(out, &job) != out.end()) continue;
      job.clear();
      job.lane().order = {.settings = options.settings};
      // The interpreter keeps nothing in statics.
      job.lane().order.shared_steps = UINT64_MAX;
      if (!planner->fill(job.lane(),
                         goes_one_by_one ? 1 : 1 + (random() % (setup.jobs > 1 ? 8 : kLargestBatch))))
        break;
      job.start();
      job.receive();
      read_outcomes(job.lane(), goes_one_by_one, searched);
      cost += cost_of(job.lane());
      out.push_back(&job);
    }
    searched.is_too_big = cost > kMostCost;
    if (out.empty() || searched.is_too_big) break;
    std::swap(out[random() % out.size()], out.back());
    searched.runs += planner->learn(out.back()->lane());
    out.pop_back();
  }
  const replay::Coverage coverage = planner->coverage();
  searched.is_finished =
      coverage.exhausted ||
      (coverage.exhaustion && coverage.exhaustion->covered_preemptions == setup.options.bounds.preemptions);
  return searched;
}

}  // namespace reweave::test

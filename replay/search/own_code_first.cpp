#include "replay/search/own_code_first.h"

#include <algorithm>
#include <string_view>

#include "replay/search/profile.h"

namespace reweave::replay {
namespace {

/// A shorter run is searched well enough as it is.
constexpr std::uint64_t kFewestDrowningSteps = 500;
/// The second search pays once the other steps are outnumbered this many times.
constexpr std::uint64_t kDrowningFactor = 10;
/// This tells the locks of a library that is linked statically.
constexpr std::uint64_t kStepsOfBusySite = 256;
constexpr std::size_t kMostEventsRead = 1 << 20;

bool is_in_installed_library(const Lane& lane, std::uint64_t code) {
  const std::span<const RawModule> modules = lane.modules.view();
  const std::string_view text(lane.module_text.view().data(), lane.module_text.view().size());
  return std::ranges::any_of(modules.subspan(modules.empty() ? 0 : 1), [&](const RawModule& module) {
    if (code < module.begin || code >= module.end || module.path.begin > text.size()) return false;
    const std::string_view path = text.substr(module.path.begin, module.path.size);
    return path.starts_with("/usr/") || path.starts_with("/lib");
  });
}

/// Empty unless they drown the other steps of the lane's last run.
QuietSites find_quiet_sites(const Lane& lane) {
  if (lane.outcome.steps - std::min(lane.setup_steps, lane.outcome.steps) < kFewestDrowningSteps) return {};
  const std::span<const RawSite> sites = lane.sites.view();
  std::vector<std::uint64_t> steps(sites.size());
  EventReader reader(lane.events.view());
  Event event;
  std::uint64_t step = 0;
  for (std::size_t read = 0; read < kMostEventsRead && reader.next(event); ++read) {
    if (event.kind == EventKind::step && ++step > lane.setup_steps &&
        event.detail - std::size_t{1} < sites.size())
      ++steps[event.detail - 1];
  }
  QuietSites quiet;
  std::uint64_t quiet_steps = 0;
  std::uint64_t other_steps = 0;
  for (std::size_t site = 0; site < sites.size(); ++site) {
    const bool is_quiet =
        sites[site].op != Op::spawn && sites[site].op != Op::exit &&
        (steps[site] >= kStepsOfBusySite || is_in_installed_library(lane, sites[site].code));
    (is_quiet ? quiet_steps : other_steps) += steps[site];
    if (is_quiet) quiet.push_back(sites[site].code);
  }
  std::ranges::sort(quiet);
  const bool drowns =
      quiet_steps >= kDrowningFactor * other_steps && Profile(lane, quiet).has_shared_object();
  return drowns ? quiet : QuietSites();
}

class OwnCodeFirst final : public Planner {
 public:
  explicit OwnCodeFirst(const std::function<std::unique_ptr<Planner>(const QuietSites&)>& make)
      : everywhere_(make(none_)), own_code_(make(quiet_)) {}

  bool fill(Lane& lane, std::uint64_t most_runs) override {
    const bool is_own = !quiet_.empty() && own_credit_ >= 0;
    if (!quiet_.empty()) own_credit_ += (own_share() - (is_own ? 1 : 0)) * static_cast<double>(most_runs);
    return (is_own ? own_code_ : everywhere_)->fill(lane, most_runs);
  }

  std::uint64_t learn(const Lane& lane) override {
    const bool is_own = lane.plans.items[0].quiet_sites.size != 0;
    Planner& planner = *(is_own ? own_code_ : everywhere_);
    std::uint64_t& its_runs = is_own ? own_runs_ : other_runs_;
    const std::uint64_t runs = planner.learn(lane);
    if (const std::uint64_t novelty = planner.coverage().last_novelty; novelty > its_runs)
      last_novelty_ = own_runs_ + other_runs_ + novelty - its_runs;
    its_runs += runs;
    if (own_runs_ + other_runs_ >= next_look_) look_for_quiet_sites(lane);
    return runs;
  }

  [[nodiscard]] Coverage coverage() const override { return {.last_novelty = last_novelty_}; }

 private:
  /// The second search has few schedules to try, so it finds its bugs early.
  [[nodiscard]] double own_share() const {
    constexpr std::uint64_t kFirstRuns = 24;
    constexpr std::uint64_t kEarlyRuns = 200;
    return own_runs_ < kFirstRuns ? 0.9 : own_runs_ < kEarlyRuns ? 0.5 : 0.25;
  }

  /// Later runs have more sites, since locked instructions become steps only once they are seen to be shared.
  void look_for_quiet_sites(const Lane& lane) {
    const std::uint64_t runs = own_runs_ + other_runs_;
    next_look_ = runs + runs / 4 + 1;
    const QuietSites found = find_quiet_sites(lane);
    quiet_.insert(quiet_.end(), found.begin(), found.end());
    std::ranges::sort(quiet_);
    quiet_.erase(std::ranges::unique(quiet_).begin(), quiet_.end());
  }

  const QuietSites none_;
  QuietSites quiet_;
  std::unique_ptr<Planner> everywhere_;
  std::unique_ptr<Planner> own_code_;
  double own_credit_ = 0;  ///< The runs that the second search is owed.
  std::uint64_t own_runs_ = 0;
  std::uint64_t other_runs_ = 0;
  std::uint64_t next_look_ = 0;
  std::uint64_t last_novelty_ = 0;
};

}  // namespace

std::unique_ptr<Planner> make_own_code_first(
    const std::function<std::unique_ptr<Planner>(const QuietSites&)>& make) {
  return std::make_unique<OwnCodeFirst>(make);
}

}  // namespace reweave::replay

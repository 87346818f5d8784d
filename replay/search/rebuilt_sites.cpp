#include "replay/search/rebuilt_sites.h"

#include <algorithm>

namespace reweave::replay {

recorder::Run run_with_private_sites(Session& session, Trial& trial, Verdict expected) {
  recorder::Run run = session.run(trial);
  std::vector<std::uint64_t>& learned = trial.learned;
  if (run.outcome.verdict() == expected ||
      std::ranges::count(learned, RaceFact::private_site, kind_of_fact) == 0)
    return run;
  const std::size_t known = learned.size();
  for (const BusySite& site : session.busy_sites()) {
    if (!site.is_shared) learned.push_back(site_fact(RaceFact::private_site, site.name));
  }
  if (learned.size() == known) return run;
  std::ranges::sort(learned);
  recorder::Run again = session.run(trial);
  // A failure of another kind is still a failure.
  return again.outcome.ending == Ending::completed ? std::move(run) : std::move(again);
}

}  // namespace reweave::replay

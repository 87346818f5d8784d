#include "replay/campaign/totals.h"

#include <algorithm>

namespace reweave::replay {

using report::CampaignResult;
using report::Finding;
using report::ReportedRaces;

void put_bugs_first(std::vector<Finding>& findings) {
  std::ranges::stable_partition(
      findings, [](const Finding& finding) { return finding.original.verdict() != Verdict::inconclusive; });
}

void add_campaign(CampaignResult& total, CampaignResult next) {
  if (total.runs == 0 && total.verdict == Verdict::pass) {
    total = std::move(next);
    return;
  }
  const bool has_bug = total.verdict != Verdict::pass && total.verdict != Verdict::inconclusive;
  if (!has_bug && next.verdict != Verdict::pass) total.verdict = next.verdict;
  for (Finding& finding : next.findings) total.findings.push_back(std::move(finding));
  put_bugs_first(total.findings);
  for (ReportedRaces& races : next.races) total.races.push_back(std::move(races));
  for (std::string& file : next.stale_files) total.stale_files.push_back(std::move(file));
  if (!total.first_pass) total.first_pass = std::move(next.first_pass);
  total.out_of_time |= next.out_of_time;
  for (recorder::Message& remark : next.remarks) total.remarks.push_back(std::move(remark));
  if (next.coverage.last_novelty != 0) total.coverage.last_novelty = total.runs + next.coverage.last_novelty;
  total.runs += next.runs;
  total.runs_with_less_lateness += next.runs_with_less_lateness;
  total.distinct += next.distinct;
  total.distinct_is_exact &= next.distinct_is_exact;
  total.tally.runs += next.tally.runs;
  total.tally.steps += next.tally.steps;
  total.tally.restored += next.tally.restored;
  if (next.tally.fork_cause) total.tally.fork_cause = next.tally.fork_cause;
  total.tally.most_tasks = std::max(total.tally.most_tasks, next.tally.most_tasks);
  total.tally.traits |= next.tally.traits;
  total.tally.unmodelled |= next.tally.unmodelled;
  total.varied = total.varied | next.varied;
  total.turned_off = total.turned_off | next.turned_off;
  total.seen_early = total.seen_early | next.seen_early;
  total.coverage.exhausted &= next.coverage.exhausted;
  total.coverage.exhaustion = combined(total.coverage.exhaustion, next.coverage.exhaustion);
  total.deterministic &= next.deterministic;
  total.interrupted |= next.interrupted;
  total.elapsed += next.elapsed;
}

}  // namespace reweave::replay

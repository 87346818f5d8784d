// What a campaign learns about an instrumented program's races: which accesses are switch points, which races
// are suppressed, and which have been reported without failing a run.
//
// The engine knows addresses, and suppressions know names. So a race first ends its run as any other does. If
// a suppression then matches it, the engine is told the address that matched, and the run is made again.
// The recording keeps these facts, so a replay needs no suppression file. Order that code without hooks gives
// is learned in the same way: see unseen_order.h.
#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "replay/run/session.h"
#include "replay/triage/suppressions.h"
#include "report/campaign/result.h"

namespace reweave::replay {

using report::ReportedRaces;

class KnownRaces {
 public:
  KnownRaces(Session& session, Suppressions suppressions, std::vector<ReportedRaces>& reported)
      : session_(&session), suppressions_(std::move(suppressions)), reported_(&reported) {}

  /// For Lane::learned.
  [[nodiscard]] std::span<const std::uint64_t> learned() const { return learned_; }

  /// Grows whenever the same choices may come to give other steps.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  void learn(std::span<const std::uint64_t> new_facts);

  /// Takes over the switch points of an earlier campaign's run, but not what it knew of suppressed or
  /// reported races.
  void adopt(const recorder::Run& run);

  /// Whether `review` has anything to do for a run that ended so.
  [[nodiscard]] bool wants(const Outcome& outcome) const;

  /// Collects the run's reported races. Returns the run or, if what it found is suppressed or was ordered
  /// after all, one that goes on.
  recorder::Run review(recorder::Run run);

  /// At the end of a search. Makes again each run whose finding only presumed order has excused, without
  /// that. From then on `review` presumes nothing, so it makes those that still have their finding
  /// inconclusive.
  std::vector<recorder::Run> withdraw_presumed_order();

 private:
  std::vector<std::uint64_t> facts_against(const recorder::Run& run);
  std::vector<std::uint64_t> suppressing_facts(const recorder::Run& run);
  recorder::Run detailed(const recorder::Run& run);
  void collect(recorder::Run run);

  Session* session_;
  Suppressions suppressions_;
  std::vector<ReportedRaces>* reported_;
  std::vector<std::uint64_t> learned_;
  std::uint64_t revision_ = 0;
  std::set<std::string> causes_;
  std::vector<Trial> excused_;  ///< By presumed order.
  bool may_presume_ = true;
  std::set<std::uint64_t> real_failures_;  ///< The fingerprints of those that a deciding run has upheld.
};

}  // namespace reweave::replay

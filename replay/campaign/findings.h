// What a campaign keeps: its failures, grouped by cause, and the passes that it was asked to record.
#pragma once

#include <unordered_map>

#include "recorder/archive/archive.h"
#include "replay/campaign/campaign.h"

namespace reweave::replay {

class Findings {
 public:
  /// Opens the archive at once, so that one that cannot be written is refused before the search.
  Findings(Session& session, const CampaignOptions& options, CampaignResult& result);

  /// The latest of each distinct failure that the archive has for this test.
  [[nodiscard]] std::vector<recorder::Recording> history() const;

  /// The first pass is run a second time, as the campaign's check on itself.
  void add_pass(recorder::Run run, std::uint64_t number);

  /// Confirms, stores and shrinks it, unless a failure with its cause is known and no larger.
  void add_failure(recorder::Run run, std::uint64_t number);

  /// Counts a failure if its like has been judged and is no larger, and says whether it did.
  bool count_if_known(const recorder::Run& run);

  /// Passes are stored in batches. This stores those that are waiting: all, or only a full batch.
  void flush(bool all);

 private:
  [[nodiscard]] recorder::Origin origin(std::uint64_t number, bool confirmed) const;
  void store(recorder::Recording& recording);
  void shrink(Finding& finding);

  Session* session_;
  const CampaignOptions* options_;
  CampaignResult* result_;
  recorder::Archive archive_;
  std::unordered_map<std::uint64_t, std::size_t> by_fingerprint_;
  std::vector<std::pair<recorder::Run, std::uint64_t>> unstored_;
  std::size_t unstored_bytes_ = 0;
};

}  // namespace reweave::replay

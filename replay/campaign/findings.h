// What a campaign keeps: its failures, grouped by cause, and the passes that it was asked to record.
#pragma once

#include <unordered_map>

#include "replay/campaign/campaign.h"
#include "replay/campaign/shared_archive.h"

namespace reweave::replay {

class Findings {
 public:
  /// Opens the archive at once, so that one that cannot be written is refused before the search.
  Findings(Session& session, const CampaignOptions& options, CampaignResult& result);

  /// The latest of each distinct failure that the archive has for this test.
  [[nodiscard]] std::vector<recorder::Recording> history() const;

  /// No run goes on past this, unless the user has asked for more time to shrink.
  void set_deadline(Factory::Time deadline);

  /// If it `can_repeat`, the first pass is run a second time, as the campaign's check on itself.
  void add_pass(recorder::Run run, std::uint64_t number, bool can_repeat);

  enum class Added : std::uint8_t {
    confirmed,
    unconfirmed,
    /// It did not start in a fresh process, and does not show in one. So it says nothing of the program.
    dropped,
  };

  /// Confirms, stores and shrinks it, unless a failure with its cause is known and no larger.
  Added add_failure(recorder::Run run, std::uint64_t number, bool can_repeat);

  /// Call last. Makes the reported run once more, if the files that the program writes would describe
  /// another.
  void leave_reported_files();

  /// Counts a failure if its like has been judged and is no larger, and says whether it did.
  bool count_if_known(const recorder::Run& run);

  /// Passes are stored in batches. This stores those that are waiting: all, or only a full batch.
  void flush(bool all);

 private:
  [[nodiscard]] recorder::Origin origin(std::uint64_t number, bool confirmed) const;
  void store(recorder::Recording& recording);
  void shrink(Finding& finding);
  void keep_reported_folders();

  Session* session_;
  const CampaignOptions* options_;
  CampaignResult* result_;
  SharedArchive archive_;
  std::optional<Factory::Time> deadline_;
  std::unordered_map<std::uint64_t, std::size_t> by_fingerprint_;
  std::vector<std::pair<recorder::Run, std::uint64_t>> unstored_;
  std::size_t unstored_bytes_ = 0;
};

}  // namespace reweave::replay

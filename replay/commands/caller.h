// The supervisor's side of engine/protocol/explore_call.h.
#pragma once

#include <optional>
#include <string_view>

#include "engine/protocol/explore_call.h"
#include "replay/campaign/campaign.h"
#include "replay/run/descriptor.h"

namespace reweave::replay {

/// A call of reweave::explore that is waiting for its answer.
class Caller {
 public:
  /// Waits for the next call on `socket`. Empty once no more can come. Throws Interrupted.
  static std::optional<Caller> accept(int socket);

  [[nodiscard]] const ExploreCall& call() const { return call_; }

  /// Runs the campaign on the caller's factory. Only once. Throws recorder::Error.
  CampaignResult run(const CampaignOptions& options, InputCopy input);

  /// `archive` is as for summary_text.
  void answer(const CampaignResult& result, std::string_view archive) const;
  /// The options make no sense.
  void reject(std::string_view problem) const;
  /// The campaign could not be made.
  void give_up(std::string_view problem) const;

 private:
  Caller() = default;

  ExploreCall call_;
  Descriptor factory_;
  Descriptor socket_;
};

}  // namespace reweave::replay

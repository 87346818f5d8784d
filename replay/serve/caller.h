// The supervisor's side of engine/protocol/call.h.
#pragma once

#include <optional>
#include <string_view>

#include "engine/protocol/call.h"
#include "recorder/runner/descriptor.h"
#include "replay/campaign/campaign.h"

namespace reweave::replay {

/// A call of reweave::explore that is waiting for its answer.
class Caller {
 public:
  /// Waits for the next call on `socket`. Empty once no more can come. Throws Interrupted.
  static std::optional<Caller> accept(int socket);

  [[nodiscard]] const Call& call() const { return call_; }

  /// Runs the campaign on the caller's factory. Only once. Throws recorder::Error.
  CampaignResult run(const CampaignOptions& options, recorder::InputCopy input);

  /// Returns whether the caller was asked for a second try. `archive` is as for summary_text.
  bool answer(const CampaignResult& result, const CampaignOptions& options, std::string_view archive) const;
  /// The options make no sense.
  void reject(std::string_view problem) const;
  /// The campaign could not be made.
  void give_up(std::string_view problem) const;

 private:
  Caller() = default;

  Call call_;
  recorder::Descriptor factory_;
  recorder::Descriptor socket_;
};

}  // namespace reweave::replay

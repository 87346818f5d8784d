// Checks a race or a stale access against the order that code without hooks gives. The method is in
// engine/memory/hookless_order.h.
#pragma once

#include <cstdint>
#include <vector>

#include "replay/run/session.h"

namespace reweave::replay {

/// Whether the run has a finding that such order could make void.
bool is_in_doubt(const recorder::Run& run);

/// What a deciding run has found. With none of it, the finding is real.
struct UnseenOrder {
  std::vector<std::uint64_t> facts;      ///< That the run lacked.
  std::vector<std::uint64_t> undecided;  ///< Facts that name what it could not decide.
  bool gave_up = false;                  ///< Otherwise that is only which plain accesses are atomic.
};

/// Makes a deciding run. If it `presumes`, it takes every plain access for an atomic one.
UnseenOrder find_unseen_order(Session& session, const recorder::Run& run, bool presumes);

/// For a run that cannot be made again: makes it inconclusive if a library could make its finding void.
void leave_undecided(recorder::Run& run);

}  // namespace reweave::replay

// What the set-up has written into the lane. Every run from the snapshot begins with it.
#pragma once

namespace reweave::engine::snapshot {

/// Returns false if it is too long.
bool save_log_prefix();

/// `is_intact` says that since the snapshot the trace has only been added to.
void put_log_prefix_back(bool is_intact);

}  // namespace reweave::engine::snapshot

// Choosing the recordings that `prune` removes, and removing the parts that only they used.
#pragma once

#include <cstdint>

#include "recorder/archive/archive.h"
#include "recorder/archive/database.h"

namespace reweave::recorder {

/// Removes the shared parts that no recording uses. Does nothing if damage hides what some recording uses.
void erase_unused_parts(Transaction& tables);

enum class Commit : std::uint8_t { no, yes };

/// Removes what `retention` does not keep, in one transaction. `bytes_after` is what compaction would leave.
/// Throws Error, having removed nothing, if no recording fits.
PruneResult apply_retention(Database& database, const Retention& retention, Commit commit);

}  // namespace reweave::recorder

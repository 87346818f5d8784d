// The hot set: every page of the snapshot that the worker has written, with its contents at the snapshot.
//
// A restore copies all of them back, whether or not the last run wrote them. Any other page is still
// write-protected, so the set can only be short of a page if the worker has had a page fault. Most runs have
// none but in memory that they have mapped themselves, and then one system call is all that the check costs.
#pragma once

#include "engine/protocol/restart.h"

namespace reweave::engine::snapshot {

/// Returns the reason if it cannot. `faults_elsewhere` are known to have been outside the snapshot. The
/// caller must be on a stack outside it too.
ForkReason put_pages_back(long faults_elsewhere);

}  // namespace reweave::engine::snapshot

// LMDB's locks and mappings hold only within one machine.
#pragma once

#include <filesystem>

namespace reweave::recorder {

/// For a job that runs on many machines at once. Throws Error if `archive`, which need not exist yet, is on a
/// file system that is known to be shared between machines.
void require_local_disk(const std::filesystem::path& archive);

}  // namespace reweave::recorder

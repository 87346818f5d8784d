// /proc/sys/kernel/random/uuid, which is one more source of random bytes. RocksDB names its sessions by it.
#pragma once

#include <sys/uio.h>

#include <span>
#include <string_view>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

inline constexpr std::string_view kUuidFile = "/proc/sys/kernel/random/uuid";

/// For a `read` or `readv` of that file, which has given `result`. Replaces the random digits by the run's.
long replace_uuid(const Call& call, std::span<const iovec> buffers, long result);

}  // namespace reweave::engine

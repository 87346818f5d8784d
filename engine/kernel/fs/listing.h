// The order in which a folder's names are listed.
//
// Most file systems list them by a hash whose seed is drawn when the file system is made. So the order never
// changes on one machine, and a test that depends on it fails on the next. A run may therefore list all
// folders as if under another seed. As on ext4, a position in the listing is then the hash of the next name.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// getdents64.
long list_folder(const Call& call);

}  // namespace reweave::engine

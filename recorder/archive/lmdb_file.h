// Damage that LMDB would not report: a truncated file gives SIGBUS, and a changed transaction number makes it
// fall back on its older header, as if the last recordings had never been stored.
#pragma once

#include <lmdb.h>

namespace reweave::recorder {

/// `header` was read before `transaction` began. Throws Damaged. Returns false if another process has
/// committed since: try again.
bool check_extent_and_headers(const MDB_envinfo& header, MDB_txn* transaction, int descriptor);

}  // namespace reweave::recorder

// What needs the layout of LMDB's file. LMDB itself would not report some damage: a truncated file gives
// SIGBUS, and a changed transaction number makes it fall back on its older header, as if the last recordings
// had never been stored.
#pragma once

#include <lmdb.h>

namespace reweave::recorder {

/// `header` was read before `transaction` began. Throws Damaged. Returns false if another process has
/// committed since: try again.
bool check_extent_and_headers(const MDB_envinfo& header, MDB_txn* transaction, int descriptor);

/// Gives the disk back the blocks of the pages that `transaction` sees as free, where the file system can.
/// The file keeps its length. No other process may have it open.
void punch_free_pages(MDB_txn* transaction, int descriptor);

}  // namespace reweave::recorder

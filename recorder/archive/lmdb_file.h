// What needs the layout of LMDB's file. LMDB itself would not report some damage: a truncated file gives
// SIGBUS, and a changed transaction number makes it fall back on its older header, as if the last recordings
// had never been stored.
#pragma once

#include <lmdb.h>

#include <cstddef>
#include <vector>

namespace reweave::recorder {

/// `header` was read before `transaction` began. Throws Damaged. Returns false if another process has
/// committed since: try again.
bool check_extent_and_headers(const MDB_envinfo& header, MDB_txn* transaction, int descriptor);

/// The pages from `first` up that the read-only `transaction` sees as free, in order.
std::vector<std::size_t> free_pages_from(MDB_txn* transaction, std::size_t first);

/// Whether any process is reading a snapshot that is older than the last commit.
bool has_older_reader(MDB_env* environment);

}  // namespace reweave::recorder

// Erasing what LMDB leaves behind. It never clears anything: a removed value stays in free pages, between the
// entries of live pages, after the end of a value whose page buffer was reused, and past the last page if a
// writer was killed. So the tables are walked to find the bytes in use, and all others are cleared.
#pragma once

#include <lmdb.h>

namespace reweave::recorder {

/// `transaction` is read-only and sees the last commit. No process may write, or read an older snapshot,
/// until this returns. Free pages become holes where the file system allows, and the file keeps its length.
/// Throws Damaged, having changed nothing, unless every page is accounted for.
void clear_unused_bytes(MDB_txn* transaction, int descriptor);

}  // namespace reweave::recorder

#include <endian.h>

#include <cstring>

#include "recorder/archive/database.h"
#include "recorder/archive/limits.h"
#include "recorder/archive/lmdb_call.h"

namespace reweave::recorder {
namespace {

/// Big-endian, so that LMDB's order of bytes is the order of the numbers.
class StoredKey {
 public:
  explicit StoredKey(Transaction::Key key) : bytes_(htobe64(key)) {}
  [[nodiscard]] std::string_view view() const {
    return {reinterpret_cast<const char*>(&bytes_), sizeof bytes_};
  }

 private:
  std::uint64_t bytes_;
};

Transaction::Key key_at(const lmdb::Cursor& cursor) {
  std::uint64_t bytes = 0;
  if (cursor.key().size() != sizeof bytes) throw Damaged("a key has the wrong size");
  std::memcpy(&bytes, cursor.key().data(), sizeof bytes);
  return be64toh(bytes);
}

}  // namespace

std::optional<std::string_view> Transaction::get(Table table, Key key) const {
  const StoredKey stored(key);
  MDB_val name = lmdb::value_of(stored.view());
  MDB_val value{};
  if (!lmdb::found(mdb_get(transaction_, handle(table), &name, &value))) return std::nullopt;
  return lmdb::view_of(value);
}

void Transaction::put(Table table, Key key, std::string_view value) {
  const StoredKey stored(key);
  MDB_val name = lmdb::value_of(stored.view());
  MDB_val data = lmdb::value_of(value);
  // Appending fills each page, where inserting would split it in half.
  lmdb::check(mdb_put(transaction_, handle(table), &name, &data, key > last_key(table) ? MDB_APPEND : 0));
  has_put_ = true;
}

void Transaction::erase(Table table, Key key) {
  const StoredKey stored(key);
  MDB_val name = lmdb::value_of(stored.view());
  lmdb::found(mdb_del(transaction_, handle(table), &name, nullptr));
}

void Transaction::scan(Table table, Key first,
                       const std::function<bool(Key, std::string_view)>& visit) const {
  const StoredKey stored(first);
  lmdb::Cursor cursor(transaction_, handle(table));
  bool more = cursor.move(MDB_SET_RANGE, stored.view());
  while (more && visit(key_at(cursor), cursor.value())) more = cursor.move(MDB_NEXT);
}

void Transaction::for_each(Table table, const std::function<void(Key, std::string_view)>& visit) const {
  std::size_t seen = 0;
  lmdb::Cursor cursor(transaction_, handle(table));
  for (bool more = cursor.move(MDB_FIRST); more; more = cursor.move(MDB_NEXT), ++seen) {
    visit(key_at(cursor), cursor.value());
  }
  if (seen != lmdb::statistics(transaction_, handle(table)).ms_entries)
    throw Damaged("a table has lost count");
}

Transaction::Key Transaction::last_key(Table table) const {
  lmdb::Cursor cursor(transaction_, handle(table));
  return cursor.move(MDB_LAST) ? key_at(cursor) : 0;
}

std::uint64_t Transaction::live_bytes() const {
  std::uint64_t pages = 0;
  for (const MDB_dbi handle : tables_) {
    const MDB_stat table = lmdb::statistics(transaction_, handle);
    pages += table.ms_branch_pages + table.ms_leaf_pages + table.ms_overflow_pages;
  }
  return empty_bytes() + (pages * page_bytes());
}

std::uint64_t Transaction::empty_bytes() const {
  constexpr std::uint64_t kFixedPages = 3;  // LMDB's two headers, and the list of tables.
  return kFixedPages * page_bytes();
}

std::uint64_t Transaction::entry_bytes(Table table, Key key) const {
  constexpr std::uint64_t kOverhead = 16;  // An entry's header and key, or else a page's header.
  const std::optional<std::string_view> value = get(table, key);
  if (!value) return 0;
  const std::uint64_t bytes = value->size() + kOverhead;
  const std::uint64_t page = page_bytes();
  // A value of more than half a page has whole pages to itself.
  return bytes > page / 2 ? (bytes + page - 1) / page * page : bytes;
}

std::uint64_t Transaction::page_bytes() const {
  return lmdb::statistics(transaction_, tables_.front()).ms_psize;
}

}  // namespace reweave::recorder

// An archive's LMDB environment: creating it, refusing one that is foreign, newer or truncated, growing its
// map, erasing and compacting it. What the tables hold is for catalog.h to say.
#pragma once

#include <lmdb.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "recorder/archive/file.h"

namespace reweave::recorder {

enum class Table : std::uint8_t { ids, summaries, runs, shared };
inline constexpr std::size_t kTables = 4;

/// Every table has numbers for keys, and keeps them in order. Values last until the transaction ends or
/// writes.
class Transaction {
 public:
  using Key = std::uint64_t;
  using Handles = std::array<MDB_dbi, kTables>;

  Transaction(MDB_txn* transaction, const Handles& tables) : transaction_(transaction), tables_(tables) {}

  [[nodiscard]] std::optional<std::string_view> get(Table table, Key key) const;
  void put(Table table, Key key, std::string_view value);
  /// A missing key is no error.
  void erase(Table table, Key key);

  /// Calls `visit` for each key from `first` up, until it returns false.
  void scan(Table table, Key first, const std::function<bool(Key, std::string_view)>& visit) const;
  /// The same for a whole table. Afterwards, shows that no entry was hidden by damage.
  void for_each(Table table, const std::function<void(Key, std::string_view)>& visit) const;
  /// 0 if the table is empty.
  [[nodiscard]] Key last_key(Table table) const;

  /// The size that the file would have after compaction.
  [[nodiscard]] std::uint64_t live_bytes() const;
  /// What `live_bytes` would be if every table were empty.
  [[nodiscard]] std::uint64_t empty_bytes() const;
  /// The least that an entry adds to that. Pages that are only partly full add more. 0 if the key is missing.
  [[nodiscard]] std::uint64_t entry_bytes(Table table, Key key) const;
  [[nodiscard]] std::uint64_t page_bytes() const;

  [[nodiscard]] bool has_put() const { return has_put_; }
  /// Has the transaction end without changing anything.
  void abandon() { abandoned_ = true; }
  [[nodiscard]] bool abandoned() const { return abandoned_; }

 private:
  [[nodiscard]] MDB_dbi handle(Table table) const { return tables_.at(static_cast<std::size_t>(table)); }

  MDB_txn* transaction_;
  Handles tables_;
  bool has_put_ = false;
  bool abandoned_ = false;
};

/// Every method throws Error. Damaged, when it leaves a transaction's body, becomes an Error that names the
/// archive.
class Database {
 public:
  /// A writable database is created if need be, for its owner alone. Any other must exist.
  Database(std::filesystem::path folder, bool writable);

  void read(const std::function<void(const Transaction&)>& body);
  /// Returns once the changes are on disk. `body` is called again whenever the map had to grow. If it puts
  /// anything, an older archive takes this release's format version, so that older releases refuse it.
  void write(const std::function<void(Transaction&)>& body);

  /// Clears every byte of the file that no table uses, and returns once that is on disk. Other processes may
  /// have the file open. Throws if one of them is still reading an older snapshot after `patience`.
  void erase_unused_bytes(std::chrono::milliseconds patience);

  /// Rewrites the file without its free pages. Returns false if another process has it open.
  bool compact();

  [[nodiscard]] std::uint64_t file_bytes() const;

 private:
  void open();
  void create() const;
  void open_tables(MDB_txn* transaction);
  /// Commits if `body` returns true.
  void transact(unsigned flags, const std::function<bool(MDB_txn*)>& body);
  /// Runs `body`, and turns a crash or error of LMDB's into a message.
  void guarded(const std::function<void()>& body) const;

  std::filesystem::path folder_;
  bool writable_;
  std::string crash_message_;
  /// Locked in common by all who have the archive open, and exclusively to replace its file.
  File presence_;
  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_{nullptr, mdb_env_close};
  Transaction::Handles tables_{};
  /// The number that the next write transaction has if nothing was removed since `environment_` last wrote.
  std::optional<std::size_t> expected_write_;
};

}  // namespace reweave::recorder

// LMDB's C interface, with exceptions and ownership.
#pragma once

#include <lmdb.h>

#include <exception>
#include <memory>
#include <string_view>

namespace reweave::recorder::lmdb {

/// One of LMDB's codes, or an errno. Database turns it into an Error that names the archive.
struct Failure : std::exception {
  explicit Failure(int result) : code(result) {}
  [[nodiscard]] const char* what() const noexcept override { return mdb_strerror(code); }
  int code;
};

inline void check(int result) {
  if (result != MDB_SUCCESS) throw Failure(result);
}

/// As `check`, but MDB_NOTFOUND is false.
inline bool found(int result) {
  if (result == MDB_NOTFOUND) return false;
  check(result);
  return true;
}

inline MDB_val value_of(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
inline std::string_view view_of(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

class Cursor {
 public:
  Cursor(MDB_txn* transaction, MDB_dbi table) { check(mdb_cursor_open(transaction, table, &cursor_)); }
  ~Cursor() { mdb_cursor_close(cursor_); }
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  /// `key` is what MDB_SET_RANGE looks for.
  bool move(MDB_cursor_op operation, std::string_view key = {}) {
    key_ = value_of(key);
    return found(mdb_cursor_get(cursor_, &key_, &value_, operation));
  }
  [[nodiscard]] std::string_view key() const { return view_of(key_); }
  [[nodiscard]] std::string_view value() const { return view_of(value_); }

 private:
  MDB_cursor* cursor_ = nullptr;
  MDB_val key_{};
  MDB_val value_{};
};

inline MDB_envinfo information(MDB_env* environment) {
  MDB_envinfo result{};
  check(mdb_env_info(environment, &result));
  return result;
}

inline MDB_stat statistics(MDB_txn* transaction, MDB_dbi table) {
  MDB_stat result{};
  check(mdb_stat(transaction, table, &result));
  return result;
}

}  // namespace reweave::recorder::lmdb

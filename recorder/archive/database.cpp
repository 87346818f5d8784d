#include "recorder/archive/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <charconv>
#include <thread>

#include "recorder/archive/crash_guard.h"
#include "recorder/archive/folder.h"
#include "recorder/archive/limits.h"
#include "recorder/archive/lmdb_call.h"
#include "recorder/archive/lmdb_file.h"
#include "recorder/archive/unused_bytes.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;
using Environment = std::unique_ptr<MDB_env, decltype(&mdb_env_close)>;

constexpr std::array<const char*, kTables> kTableNames = {"ids", "summaries", "runs", "shared"};
constexpr std::string_view kFormatKey = "reweave-format";

constexpr std::size_t kFirstMapBytes = 64 << 20;
/// Each open read transaction takes 64 bytes, so this is room for about a thousand.
constexpr off_t kLockFileBytes = 64 << 10;

Environment new_environment() {
  MDB_env* created = nullptr;
  lmdb::check(mdb_env_create(&created));
  Environment environment(created, mdb_env_close);
  lmdb::check(mdb_env_set_maxdbs(created, kTables));
  lmdb::check(mdb_env_set_mapsize(created, kFirstMapBytes));
  lmdb::check(mdb_env_set_assert(created, [](MDB_env*, const char*) { exit_if_guarded(); }));
  return environment;
}

void run_transaction(MDB_env* environment, unsigned flags, const std::function<bool(MDB_txn*)>& body) {
  MDB_txn* begun = nullptr;
  lmdb::check(mdb_txn_begin(environment, nullptr, flags, &begun));
  std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)> transaction(begun, mdb_txn_abort);
  if (body(begun)) lmdb::check(mdb_txn_commit(transaction.release()));
}

MDB_dbi main_table(MDB_txn* transaction) {
  MDB_dbi table = 0;
  lmdb::check(mdb_dbi_open(transaction, nullptr, 0, &table));
  return table;
}

int data_descriptor(MDB_env* environment) {
  int descriptor = -1;
  lmdb::check(mdb_env_get_fd(environment, &descriptor));
  return descriptor;
}

/// Empty if the database is not an archive.
std::optional<std::uint64_t> format_version(MDB_txn* transaction) {
  MDB_val key = lmdb::value_of(kFormatKey);
  MDB_val value{};
  if (!lmdb::found(mdb_get(transaction, main_table(transaction), &key, &value))) return std::nullopt;
  const std::string_view text = lmdb::view_of(value);
  std::uint64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  return version;
}

void raise_format_version(MDB_txn* transaction) {
  if (format_version(transaction).value_or(0) >= kFormatVersion) return;
  const std::string version = std::to_string(kFormatVersion);
  MDB_val key = lmdb::value_of(kFormatKey);
  MDB_val value = lmdb::value_of(version);
  lmdb::check(mdb_put(transaction, main_table(transaction), &key, &value, 0));
}

fs::path made_if(bool wanted, const fs::path& folder) {
  if (wanted) make_private_folder(folder);
  return folder;
}

bool disk_is_full(const fs::path& folder) {
  struct statvfs disk{};
  return ::statvfs(folder.c_str(), &disk) == 0 && disk.f_bavail * disk.f_frsize < limit::kMebi;
}

}  // namespace

Database::Database(fs::path folder, bool writable)
    : folder_(std::move(folder)),
      writable_(writable),
      crash_message_(
          fmt::format("reweave: the archive {} is damaged: its file is truncated, or a page is corrupt\n",
                      folder_.string())),
      presence_(made_if(writable, folder_), O_RDONLY | O_DIRECTORY) {
  presence_.lock(LOCK_SH);
  guarded([&] { open(); });
}

void Database::guarded(const std::function<void()>& body) const {
  const auto damaged = [&](const char* cause) {
    return Error(fmt::format("the archive {} is damaged: {}", folder_.string(), cause));
  };
  try {
    const CrashGuard guard(crash_message_);
    body();
  } catch (const Damaged& problem) {
    throw damaged(problem.what());
  } catch (const lmdb::Failure& failure) {
    if (failure.code == MDB_INVALID) {
      throw Error(fmt::format("{} is not a reweave archive, or is damaged: {} has no valid header",
                              folder_.string(), kDataFile));
    }
    if (failure.code < 0 && failure.code != MDB_READERS_FULL) throw damaged(failure.what());
    // LMDB reports a short write as EIO.
    const int code = failure.code == EIO && writable_ && disk_is_full(folder_) ? ENOSPC : failure.code;
    throw Error(fmt::format("cannot {} the archive {}: {}", writable_ ? "write" : "read", folder_.string(),
                            mdb_strerror(code)));
  }
}

// The file appears whole or not at all. So an empty one was truncated, and is never mistaken for a new one.
void Database::create() const {
  ignore_in_git(folder_);
  Replacement next(folder_ / kDataFile, folder_ / kNextFile, kPrivateMode);
  const Environment environment = new_environment();
  lmdb::check(mdb_env_open(environment.get(), (folder_ / kNextFile).c_str(),
                           MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, kPrivateMode));
  run_transaction(environment.get(), 0, [](MDB_txn* transaction) {
    raise_format_version(transaction);
    MDB_dbi table = 0;
    for (const char* name : kTableNames) lmdb::check(mdb_dbi_open(transaction, name, MDB_CREATE, &table));
    return true;
  });
  next.commit();
}

void Database::open() {
  expected_write_.reset();
  unsigned flags = MDB_NOTLS | (writable_ ? 0 : MDB_RDONLY);
  try {
    const File lock_file(folder_ / kLockFile, O_RDWR | O_CREAT | O_NOFOLLOW, folder_ / kLockFile,
                         lock_file_mode(folder_));
    lock_file.lock(LOCK_EX);
    // LMDB would leave this file sparse and write to it through a mapping: SIGBUS, on a full disk.
    const int result = ::posix_fallocate(lock_file.descriptor(), 0, kLockFileBytes);
    if (result != 0) throw_file_error("write the archive", folder_, result);
    if (std::error_code error; writable_ && !fs::exists(folder_ / kDataFile, error) && !error) create();
  } catch (const Error&) {
    if (writable_) throw;
    // A reader that cannot register can be overtaken by a writer, but checksums would show that.
    flags |= MDB_NOLOCK;
  }
  if (file_bytes() == 0) throw Damaged(fmt::format("{} is truncated: it is empty", kDataFile));

  environment_ = new_environment();
  lmdb::check(mdb_env_open(environment_.get(), folder_.c_str(), flags, kPrivateMode));
  // LMDB leaves this one to be inherited by the program under test.
  const int descriptor = data_descriptor(environment_.get());
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);

  for (bool checked = false; !checked;) {
    const MDB_envinfo header = lmdb::information(environment_.get());
    transact(MDB_RDONLY, [&](MDB_txn* transaction) {
      checked = check_extent_and_headers(header, transaction, descriptor);
      if (checked) open_tables(transaction);
      return true;
    });
  }
}

void Database::open_tables(MDB_txn* transaction) {
  const std::optional<std::uint64_t> version = format_version(transaction);
  if (!version) {
    throw Error(
        fmt::format("{} is not a reweave archive: it holds some other LMDB database", folder_.string()));
  }
  check_format_version(*version, "the archive " + folder_.string());
  for (std::size_t i = 0; i < kTables; ++i) {
    lmdb::check(mdb_dbi_open(transaction, kTableNames.at(i), 0, &tables_.at(i)));
  }
}

void Database::transact(unsigned flags, const std::function<bool(MDB_txn*)>& body) {
  MDB_env* const environment = environment_.get();
  for (;;) {
    try {
      // The slot of a reader that was killed would keep every later page from being reused.
      lmdb::check(mdb_reader_check(environment, nullptr));
      run_transaction(environment, flags, body);
      return;
    } catch (const lmdb::Failure& failure) {
      if (failure.code != MDB_MAP_FULL && failure.code != MDB_MAP_RESIZED) throw;
      // LMDB raises the size further if another process has already used more.
      lmdb::check(mdb_env_set_mapsize(environment, 2 * lmdb::information(environment).me_mapsize));
    }
  }
}

void Database::read(const std::function<void(const Transaction&)>& body) {
  guarded([&] {
    if (!environment_) open();
    transact(MDB_RDONLY, [&](MDB_txn* transaction) {
      body(Transaction(transaction, tables_));
      return true;
    });
  });
}

void Database::write(const std::function<void(Transaction&)>& body) {
  guarded([&] {
    std::optional<std::size_t> next;
    while (!next) {
      if (!environment_) open();
      transact(0, [&](MDB_txn* transaction) {
        // LMDB reuses its page buffers without clearing them. If another process has committed since ours
        // were filled, they may hold what it has erased, and would write that back. Reopening drops them.
        next.reset();
        const std::size_t number = mdb_txn_id(transaction);
        if (expected_write_ && number != *expected_write_) return false;
        Transaction tables(transaction, tables_);
        body(tables);
        const bool stores = tables.has_put() && !tables.abandoned();
        if (stores) raise_format_version(transaction);
        next = stores ? number + 1 : number;
        return !tables.abandoned();
      });
      if (!next) environment_.reset();
    }
    expected_write_ = next;
  });
}

void Database::erase_unused_bytes(std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kPause{10};
  guarded([&] {
    // Our own page buffers hold what was removed.
    environment_.reset();
    open();
    // A copy that a killed `compact` left. No other can be at work while we have the archive open.
    ::unlink((folder_ / kNextFile).c_str());
    // The write transaction only keeps other writers out. Readers that begin now get the newest snapshot.
    transact(0, [&](MDB_txn* /*writer*/) {
      for (; has_older_reader(environment_.get()); patience -= kPause) {
        if (patience < kPause)
          throw Error("another process is still reading them: run `reweave prune` later");
        std::this_thread::sleep_for(kPause);
      }
      run_transaction(environment_.get(), MDB_RDONLY, [&](MDB_txn* reader) {
        clear_unused_bytes(reader, data_descriptor(environment_.get()));
        return false;
      });
      return false;
    });
  });
}

bool Database::compact() {
  // Long enough for a `list` or `show` to finish. A campaign may keep the archive open all night.
  constexpr int kAttempts = 20;
  constexpr std::chrono::milliseconds kPause{50};
  // flock lets go of the shared lock before it tries for the exclusive one, and then another process may
  // replace the file. So the environment is closed first, and opened again under whichever lock we get.
  environment_.reset();
  bool alone = presence_.lock(LOCK_EX | LOCK_NB);
  for (int attempt = 0; !alone && attempt < kAttempts; ++attempt) {
    std::this_thread::sleep_for(kPause);
    alone = presence_.lock(LOCK_EX | LOCK_NB);
  }
  guarded([&] {
    if (alone) {
      open();
      Replacement next(folder_ / kDataFile, folder_ / kNextFile, kPrivateMode);
      lmdb::check(mdb_env_copyfd2(environment_.get(), next.file().descriptor(), MDB_CP_COMPACT));
      environment_.reset();
      next.commit();
    }
    presence_.lock(LOCK_SH);
    open();
  });
  return alone;
}

std::uint64_t Database::file_bytes() const {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(folder_ / kDataFile, error);
  if (error) throw_file_error("read", folder_ / kDataFile, error.value());
  return size;
}

}  // namespace reweave::recorder

#include "recorder/archive/lmdb_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "recorder/archive/limits.h"
#include "recorder/archive/lmdb_call.h"

namespace reweave::recorder {
namespace {

/// LMDB's own table of free pages. Each value is a count, and that many page numbers.
constexpr MDB_dbi kFreeTable = 0;

/// Pages 0 and 1 are headers, which even and odd transactions write in turn. In version 1 of LMDB's format,
/// which it checks, each has its transaction's number here.
constexpr std::size_t kTransactionOffset = 144;

std::uint64_t transaction_in_header(int descriptor, std::size_t page_start) {
  std::uint64_t number = 0;
  if (::pread(descriptor, &number, sizeof number, page_start + kTransactionOffset) < 0)
    throw lmdb::Failure(errno);
  return number;
}

}  // namespace

std::vector<std::size_t> free_pages_from(MDB_txn* transaction, std::size_t first) {
  std::vector<std::size_t> pages;
  lmdb::Cursor cursor(transaction, kFreeTable);
  while (cursor.move(MDB_NEXT)) {
    const auto word = [list = cursor.value()](std::size_t index) {
      std::size_t result = 0;
      std::memcpy(&result, list.data() + (index * sizeof result), sizeof result);
      return result;
    };
    const std::size_t words = cursor.value().size() / sizeof(std::size_t);
    for (std::size_t i = 1; i < words && i <= word(0); ++i) {
      if (word(i) >= first) pages.push_back(word(i));
    }
  }
  std::ranges::sort(pages);
  return pages;
}

bool check_extent_and_headers(const MDB_envinfo& header, MDB_txn* transaction, int descriptor) {
  MDB_env* const environment = mdb_txn_env(transaction);
  const std::size_t page_bytes = lmdb::statistics(transaction, kFreeTable).ms_psize;

  // Pages reach the file before the header that counts them.
  struct stat file{};
  if (::fstat(descriptor, &file) != 0) throw lmdb::Failure(errno);
  const std::uint64_t even = transaction_in_header(descriptor, 0);
  const std::uint64_t odd = transaction_in_header(descriptor, page_bytes);
  if (lmdb::information(environment).me_last_txnid != header.me_last_txnid) return false;

  if (even % 2 != 0 || (odd != even + 1 && odd + 1 != even)) throw Damaged("its two headers disagree");
  const std::size_t present = file.st_size / page_bytes;
  if (header.me_last_pgno < present) return true;
  // A sound file can be short as well: pages that one transaction took and freed again are never written.
  const std::size_t missing = header.me_last_pgno + 1 - present;
  if (free_pages_from(transaction, present).size() == missing) return true;
  throw Damaged(fmt::format("it is truncated to {} of its {} bytes", file.st_size,
                            (header.me_last_pgno + 1) * page_bytes));
}

bool has_older_reader(MDB_env* environment) {
  // LMDB gives its readers only as text: a heading, then a line each of process, thread, and snapshot or "-".
  std::stringstream lines;
  const auto append = [](const char* line, void* stream) {
    *static_cast<std::stringstream*>(stream) << line;
    return 0;
  };
  lmdb::check(mdb_reader_check(environment, nullptr));
  lmdb::check(mdb_reader_list(environment, append, &lines));
  const std::size_t newest = lmdb::information(environment).me_last_txnid;
  for (std::string line; std::getline(lines, line);) {
    std::string word;
    std::size_t snapshot = 0;
    if (std::istringstream(line) >> word >> word >> snapshot && snapshot < newest) return true;
  }
  return false;
}

}  // namespace reweave::recorder

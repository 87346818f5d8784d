#include "recorder/archive/unused_bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "recorder/archive/limits.h"
#include "recorder/archive/lmdb_call.h"
#include "recorder/archive/lmdb_file.h"

namespace reweave::recorder {
namespace {

// Version 1 of LMDB's format, which it checks on opening, for 64-bit little-endian machines.

constexpr std::size_t kHeaderPages = 2;
/// In a header page: the table of free pages, and then the main table.
constexpr std::size_t kTablesOffset = 40;

struct PageHeader {
  static constexpr std::uint16_t kBranch = 1;
  static constexpr std::uint16_t kLeaf = 2;
  static constexpr std::uint16_t kOverflow = 4;

  std::uint64_t number;
  std::uint16_t padding;
  std::uint16_t kind;
  /// An overflow page: how many pages its value has. Any other: in the low half, the end of the offsets of
  /// its nodes, which follow this header.
  std::uint32_t extent;
};

/// The key follows, and in a leaf the value after that.
struct NodeHeader {
  static constexpr std::uint16_t kOverflow = 1;  ///< In place of the value is the number of its first page.
  static constexpr std::uint16_t kTable = 2;     ///< The value is a TableHeader.

  std::uint32_t value_bytes;  ///< In a branch, this and `flags` are the number of the child page.
  std::uint16_t flags;
  std::uint16_t key_bytes;
};

struct TableHeader {
  std::array<std::uint64_t, 4> statistics;
  std::uint64_t entries;
  std::uint64_t root;  ///< Unless the table is empty.
};

struct ByteRange {
  std::uint64_t begin;
  std::uint64_t end;
};

void require_layout(bool holds) {
  if (!holds) throw Damaged("its pages do not add up");
}

template <class Plain>
Plain plain_at(std::string_view bytes, std::size_t offset) {
  require_layout(offset + sizeof(Plain) <= bytes.size());
  Plain value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

bool is_clear(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

/// As much of `range` as the file has.
std::string read_range(int descriptor, ByteRange range) {
  std::string bytes(range.end - range.begin, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(::pread(descriptor, bytes.data(), bytes.size(), range.begin));
  if (size < 0) throw lmdb::Failure(errno);
  bytes.resize(size);
  return bytes;
}

/// Writes only where something is left, so that holes stay holes.
void write_zeros(int descriptor, ByteRange range) {
  static constexpr std::array<char, 4096> kZeros{};
  while (range.begin < range.end) {
    auto size = static_cast<ssize_t>(std::min<std::uint64_t>(kZeros.size(), range.end - range.begin));
    if (!is_clear(read_range(descriptor, {range.begin, range.begin + size}))) {
      size = TEMP_FAILURE_RETRY(::pwrite(descriptor, kZeros.data(), size, range.begin));
      if (size < 0) throw lmdb::Failure(errno);
    }
    range.begin += size;
  }
}

/// Finds the pages in use, and the unused bytes within them that are not zero.
class PageWalk {
 public:
  PageWalk(int descriptor, std::size_t page_bytes, std::size_t pages)
      : descriptor_(descriptor), page_bytes_(page_bytes), claimed_(pages) {}

  /// Each page has one owner: a header, a table, or the list of free pages.
  void claim(std::uint64_t page) {
    require_layout(page < claimed_.size() && !claimed_[page]);
    claimed_[page] = true;
  }

  void walk_tables_in_header(std::uint64_t page) {
    const std::string header = read_page(page);
    std::vector<TableHeader> tables{plain_at<TableHeader>(header, kTablesOffset),
                                    plain_at<TableHeader>(header, kTablesOffset + sizeof(TableHeader))};
    while (!tables.empty()) {
      const TableHeader table = tables.back();
      tables.pop_back();
      std::uint64_t entries = 0;
      std::vector<std::uint64_t> pages;
      if (table.entries != 0) pages.push_back(table.root);
      while (!pages.empty()) {
        const std::uint64_t next = pages.back();
        pages.pop_back();
        entries += visit_page(next, pages, tables);
      }
      require_layout(entries == table.entries);
    }
  }

  [[nodiscard]] bool all_claimed() const { return std::ranges::count(claimed_, false) == 0; }
  [[nodiscard]] const std::vector<ByteRange>& leftovers() const { return leftovers_; }

 private:
  [[nodiscard]] std::string read_page(std::uint64_t page) const {
    return read_range(descriptor_, {page * page_bytes_, (page + 1) * page_bytes_});
  }

  /// Adds the pages and tables that `number` points to, and returns how many entries it holds.
  std::size_t visit_page(std::uint64_t number, std::vector<std::uint64_t>& pages,
                         std::vector<TableHeader>& tables) {
    claim(number);
    const std::string page = read_page(number);
    const auto header = plain_at<PageHeader>(page, 0);
    const bool is_leaf = header.kind == PageHeader::kLeaf;
    require_layout(header.number == number && (is_leaf || header.kind == PageHeader::kBranch));

    const std::size_t offsets_end = header.extent & 0xffffU;
    std::vector<ByteRange> nodes;
    for (std::size_t at = sizeof header; at < offsets_end; at += sizeof(std::uint16_t)) {
      const std::size_t start = plain_at<std::uint16_t>(page, at);
      const auto node = plain_at<NodeHeader>(page, start);
      std::size_t end = start + sizeof node + node.key_bytes;
      if (!is_leaf) {
        pages.push_back(node.value_bytes | (std::uint64_t{node.flags} << 32U));
      } else if (node.flags == NodeHeader::kOverflow) {
        visit_overflow(plain_at<std::uint64_t>(page, end), node.value_bytes);
        end += sizeof(std::uint64_t);
      } else {
        if (node.flags == NodeHeader::kTable) tables.push_back(plain_at<TableHeader>(page, end));
        end += node.value_bytes;
      }
      nodes.push_back({start, end});
    }
    const std::size_t entries = is_leaf ? nodes.size() : 0;

    std::ranges::sort(nodes, {}, &ByteRange::begin);
    nodes.push_back({page.size(), page.size()});
    std::size_t gap = offsets_end;
    for (const auto [begin, end] : nodes) {
      require_layout(gap <= begin);
      if (!is_clear(std::string_view(page).substr(gap, begin - gap))) {
        leftovers_.push_back({(number * page_bytes_) + gap, (number * page_bytes_) + begin});
      }
      gap = end;
    }
    return entries;
  }

  void visit_overflow(std::uint64_t first, std::uint64_t value_bytes) {
    claim(first);
    const auto header = plain_at<PageHeader>(read_page(first), 0);
    const ByteRange rest{(first * page_bytes_) + sizeof header + value_bytes,
                         (first + header.extent) * page_bytes_};
    require_layout(header.number == first && header.kind == PageHeader::kOverflow && rest.begin <= rest.end);
    for (std::uint64_t page = first + 1; page < first + header.extent; ++page) claim(page);
    if (!is_clear(read_range(descriptor_, rest))) leftovers_.push_back(rest);
  }

  int descriptor_;
  std::size_t page_bytes_;
  std::vector<bool> claimed_;
  std::vector<ByteRange> leftovers_;
};

}  // namespace

void clear_unused_bytes(MDB_txn* transaction, int descriptor) {
  const std::size_t page_bytes = lmdb::statistics(transaction, 0).ms_psize;
  const std::size_t pages = lmdb::information(mdb_txn_env(transaction)).me_last_pgno + 1;
  PageWalk walk(descriptor, page_bytes, pages);
  for (std::size_t page = 0; page < kHeaderPages; ++page) walk.claim(page);
  walk.walk_tables_in_header(mdb_txn_id(transaction) % kHeaderPages);

  std::vector<ByteRange> free;
  for (const std::size_t page : free_pages_from(transaction, 0)) {
    walk.claim(page);
    if (free.empty() || free.back().end != page * page_bytes) free.push_back({.begin = page * page_bytes});
    free.back().end = (page + 1) * page_bytes;
  }
  require_layout(walk.all_claimed());

  struct stat file{};
  if (::fstat(descriptor, &file) != 0) throw lmdb::Failure(errno);
  const auto file_end = static_cast<std::uint64_t>(file.st_size);
  free.push_back({pages * page_bytes, file_end});
  for (ByteRange range : free) {
    range.end = std::min(range.end, file_end);
    if (range.begin < range.end && ::fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                               range.begin, range.end - range.begin) != 0) {
      write_zeros(descriptor, range);
    }
  }
  for (const ByteRange range : walk.leftovers()) write_zeros(descriptor, range);
  if (::fdatasync(descriptor) != 0) throw lmdb::Failure(errno);
}

}  // namespace reweave::recorder

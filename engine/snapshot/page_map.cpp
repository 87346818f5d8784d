#include "engine/snapshot/page_map.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <span>

#include "engine/platform/raw_syscall.h"
#include "engine/snapshot/area.h"

namespace reweave::engine::snapshot {
namespace {

constexpr std::uint64_t kEntryExclusive = std::uint64_t{1} << 56;
constexpr std::uint64_t kEntryOfFile = std::uint64_t{1} << 61;
constexpr std::uint64_t kEntrySwapped = std::uint64_t{1} << 62;

/// Reading the entries of this much costs about as much as asking where its holes are.
constexpr std::size_t kAlwaysReadBytes = std::size_t{1} << 20;
/// Without that question, reading the entries of more would cost more than a fork.
constexpr std::size_t kMostReadBytes = std::size_t{4} << 30;

/// The argument of PAGEMAP_SCAN, which came with Linux 6.7 and so is missing from older headers.
struct ScanRequest {
  struct Region {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t categories;
  };
  static constexpr std::uint64_t kPresentOrSwapped = 8 | 16;

  std::uint64_t size = sizeof(ScanRequest);
  std::uint64_t flags = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t reached = 0;
  Region* regions = nullptr;
  std::uint64_t most_regions = 0;
  std::uint64_t most_pages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t all_of = 0;
  std::uint64_t any_of = kPresentOrSwapped;
  std::uint64_t reported = kPresentOrSwapped;
};

constexpr unsigned long kScanPages = _IOWR('f', 16, ScanRequest);

}  // namespace

PageMap::PageMap() : file_(raw_syscall(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {}

PageMap::~PageMap() { raw_syscall(SYS_close, file_); }

bool PageMap::scan(AddressRange range, Visitor visitor) {
  std::array<ScanRequest::Region, 128> regions;
  while (can_skip_holes_ && size_of(range) > kAlwaysReadBytes) {
    ScanRequest request{
        .begin = range.begin, .end = range.end, .regions = regions.data(), .most_regions = regions.size()};
    const long count = raw_syscall(SYS_ioctl, file_, kScanPages, &request);
    can_skip_holes_ = count >= 0;
    for (long index = 0; index < count;) {
      AddressRange used{regions[index].begin, regions[index].end};
      for (++index; index < count && regions[index].begin - used.end <= kAlwaysReadBytes / 4; ++index)
        used.end = regions[index].end;
      if (!read_entries(used, visitor)) return false;
      range.begin = used.end;
    }
    if (can_skip_holes_ && count < std::ssize(regions)) return true;
  }
  return size_of(range) <= kMostReadBytes && read_entries(range, visitor);
}

bool PageMap::read_entries(AddressRange range, Visitor visitor) const {
  std::array<std::uint64_t, 1024> entries;
  while (range.begin < range.end) {
    const std::span part(entries.data(), std::min(entries.size(), size_of(range) / kPageSize));
    if (raw_syscall(SYS_pread64, file_, part.data(), part.size_bytes(),
                    range.begin / kPageSize * sizeof(std::uint64_t)) != static_cast<long>(part.size_bytes()))
      return false;
    for (const std::uint64_t entry : part) {
      // Of a page that is swapped out, Linux does not say whether it is shared.
      if ((entry & kEntryOfFile) == 0 && (entry & (kEntryExclusive | kEntrySwapped)) != 0)
        visitor.visit(visitor.self, range.begin);
      range.begin += kPageSize;
    }
  }
  return true;
}

}  // namespace reweave::engine::snapshot

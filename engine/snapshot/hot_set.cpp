#include "engine/snapshot/hot_set.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <span>

#include "engine/platform/raw_syscall.h"
#include "engine/protocol/lane.h"
#include "engine/snapshot/address_space.h"
#include "engine/snapshot/area.h"
#include "engine/snapshot/keeper.h"
#include "engine/snapshot/page_map.h"

namespace reweave::engine::snapshot {
namespace {

/// Each may take a second page for its contents.
constexpr std::size_t kMostHotPages = 1 << 16;

// What a new worker costs, in copies of a page: the fork and the exit themselves, and each page fault. The
// page tables add a copy for every few resident pages.
constexpr std::size_t kCopiesPerFork = 1500;
constexpr std::size_t kCopiesPerFault = 6;
constexpr std::size_t kResidentPagesPerCopy = 4;

struct HotPage {
  std::uintptr_t address;
  const Page* contents;  ///< Null if they are zeros.
};

/// Neighbouring pages that one instruction can put back.
struct HotStretch {
  HotPage first;
  std::size_t pages;
};

struct HotSet {
  long faults;  ///< When the set was last known to be whole.
  std::size_t most_pages;
  std::size_t copies_used;
  Table<HotStretch, kMostHotPages> stretches;
  Table<HotPage, kMostHotPages> pages;  ///< By address.
  Table<std::uintptr_t, kMostHotPages> found;
  alignas(kPageSize) std::array<Page, kMostHotPages> copies;
};

HotSet& hot_set() { return in_area<HotSet>(Area::hot_set); }

long count_faults() {
  rusage usage;
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

ForkReason find_new_pages() {
  HotSet& set = hot_set();
  const std::optional<std::span<const AddressRange>> ranges = writable_memory();
  if (!ranges) return ForkReason::unsupported;
  PageMap map;
  std::size_t count = 0;
  set.found.size = 0;
  for (const AddressRange range : *ranges) {
    const bool is_read = map.find_written(range, [&](std::uintptr_t page) {
      if (std::ranges::binary_search(set.pages.view(), page, {}, &HotPage::address)) return;
      set.found.push(page);
      ++count;
    });
    if (!is_read) return ForkReason::unsupported;
  }
  if (set.pages.size == 0) {
    // Every run writes the Run. A kernel that only imitates Linux may show neither that nor the fault.
    if (!std::ranges::binary_search(set.found.view(), kRunAddress) || set.faults == 0)
      return ForkReason::unsupported;
    set.most_pages = std::min(
        kMostHotPages, kCopiesPerFork + count * kCopiesPerFault + resident_pages() / kResidentPagesPerCopy);
  }
  return set.pages.size + count <= set.most_pages ? ForkReason::none : ForkReason::size;
}

bool fetch_new_pages() {
  HotSet& set = hot_set();
  for (std::span<const std::uintptr_t> left = set.found.view(); !left.empty();) {
    const std::span<const std::uintptr_t> asked = left.first(std::min(left.size(), kPagesPerRequest));
    const KeptPages* kept = fetch_pages(asked);
    if (kept == nullptr) return false;
    for (std::size_t index = 0; index < asked.size(); ++index) {
      Page* copy = kept->is_zero[index] ? nullptr : &set.copies[set.copies_used++];
      if (copy != nullptr) copy_pages(copy, &kept->pages[index], 1);
      set.pages.push({asked[index], copy});
    }
    left = left.subspan(asked.size());
  }
  return true;
}

void join_stretches() {
  HotSet& set = hot_set();
  std::ranges::sort(std::span(set.pages.items.data(), set.pages.size), {}, &HotPage::address);
  set.stretches.size = 0;
  HotStretch* last = nullptr;
  for (const HotPage& page : set.pages.view()) {
    if (last != nullptr && page.address == last->first.address + last->pages * kPageSize &&
        page.contents == (last->first.contents != nullptr ? last->first.contents + last->pages : nullptr)) {
      ++last->pages;
    } else {
      set.stretches.push({page, 1});
      last = &set.stretches.items[set.stretches.size - 1];
    }
  }
}

}  // namespace

ForkReason put_pages_back(long faults_elsewhere) {
  HotSet& set = hot_set();
  set.faults += faults_elsewhere;
  // Linux may merge small pages into a huge one, which is then writable without a fault.
  if (set.pages.size == 0 && raw_syscall(SYS_prctl, PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0)
    return ForkReason::unsupported;
  // The search has faults of its own, so it is over only when a round has had none.
  constexpr int kMostRounds = 16;
  for (int round = 0;; ++round) {
    const long faults = count_faults();
    if (std::exchange(set.faults, faults) == faults && set.pages.size != 0) break;
    if (round == kMostRounds) return ForkReason::size;
    if (const ForkReason reason = find_new_pages(); reason != ForkReason::none) return reason;
    if (set.found.size == 0) continue;
    if (!fetch_new_pages()) return ForkReason::unsupported;
    join_stretches();
  }
  for (const auto& [first, pages] : set.stretches.view()) {
    void* const place = reinterpret_cast<void*>(first.address);
    first.contents != nullptr ? copy_pages(place, first.contents, pages) : clear_pages(place, pages);
  }
  return ForkReason::none;
}

}  // namespace reweave::engine::snapshot

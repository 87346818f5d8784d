#include "engine/snapshot/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <string_view>

#include "engine/platform/process_memory.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/lane.h"
#include "engine/snapshot/area.h"

namespace reweave::engine::snapshot {
namespace {

constexpr std::size_t kMostMappings = 1 << 13;

/// Where pages wait while they are moved aside.
constexpr AddressRange kSpareRoom{kAreas.end, kSnapshotAddress + kSnapshotBytes};
/// Whole page tables move at once between addresses that are equal in their lower bits.
constexpr std::uintptr_t kPageTableSpan = std::uintptr_t{2} << 20;

struct Sizes {
  std::size_t mapped = 0;  ///< Without the first thread's stack, which grows by itself.
  std::size_t stack = 0;
  std::size_t resident = 0;
};

struct Made {
  AddressRange range;
  bool is_writable;
};

struct MovedAside {
  AddressRange range;
  std::uintptr_t place;
};

/// A part of the snapshot whose protection a run has changed.
struct Reprotected {
  AddressRange range;
  int protection;
  /// Where its contents are in AddressSpace::contents, if it is outside the hot set and has become writable.
  std::optional<std::size_t> first_page;
};

struct AddressSpace {
  Sizes sizes;
  std::uintptr_t heap_end;  ///< The program break.
  std::uintptr_t latest_heap_end;
  /// The run has mapped a file or shared memory, or moved a mapping. Pages may then be there without a fault.
  bool has_mapped_other_kind;
  std::uintptr_t arena_end;
  std::size_t spare_room_used;
  std::size_t moved_before_call;
  Table<Made, 1 << 10> made;
  Table<MovedAside, 1 << 10> moved;
  Table<Reprotected, 1 << 10> reprotected;
  Table<std::array<std::byte, kPageSize>, 1 << 10> contents;
  Table<Mapping, kMostMappings> mappings;
  Table<AddressRange, kMostMappings> writable;
  MappingList list;
};

AddressSpace& address_space() { return in_area<AddressSpace>(Area::address_space); }

Sizes read_sizes() {
  std::array<char, 4096> buffer;
  const long file = raw_syscall(SYS_open, "/proc/self/status", O_RDONLY | O_CLOEXEC);
  const long size = raw_syscall(SYS_read, file, buffer.data(), buffer.size());
  raw_syscall(SYS_close, file);
  const std::string_view text(buffer.data(), static_cast<std::size_t>(std::max(size, 0L)));
  const auto bytes = [text](std::string_view name) {
    std::size_t kibibytes = 0;
    const std::size_t at = text.find_first_of("0123456789", text.find(name));
    if (at != std::string_view::npos) std::from_chars(text.data() + at, text.data() + text.size(), kibibytes);
    return kibibytes * 1024;
  };
  return {bytes("\nVmSize:") - bytes("\nVmStk:"), bytes("\nVmStk:"), bytes("\nRssAnon:")};
}

AddressRange pages_at(long address, long bytes) {
  const auto begin = static_cast<std::uintptr_t>(address);
  return {begin, page_above(begin + static_cast<std::uintptr_t>(bytes))};
}

/// Calls `action` with each part of `range` that still holds the snapshot's pages, until it returns false.
template <class Action>
bool for_snapshot_parts(AddressRange range, Action action) {
  const AddressSpace& space = address_space();
  for (const Mapping& mapping : space.mappings.view()) {
    for (AddressRange left = overlap(mapping.range, range); size_of(left) != 0;) {
      AddressRange gone{left.end, left.end};
      for (const MovedAside& moved : space.moved.view()) {
        const AddressRange part = overlap(moved.range, left);
        if (size_of(part) != 0 && part.begin < gone.begin) gone = part;
      }
      if (gone.begin != left.begin && !action(mapping, AddressRange{left.begin, gone.begin})) return false;
      left.begin = gone.end;
    }
  }
  return true;
}

bool is_runs_own(AddressRange range) {
  return for_snapshot_parts(range, [](const Mapping&, AddressRange) { return false; });
}

bool move_pages(AddressRange from, std::uintptr_t to, int flags) {
  return raw_syscall(SYS_mremap, from.begin, size_of(from), size_of(from),
                     MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) >= 0;
}

/// The range stays mapped, and empty, for the run's own call to act on.
bool move_aside(AddressRange range) {
  return for_snapshot_parts(range, [](const Mapping& mapping, AddressRange part) {
    AddressSpace& space = address_space();
    const std::uintptr_t place = kSpareRoom.begin + space.spare_room_used + part.begin % kPageTableSpan;
    space.spare_room_used += (size_of(part) / kPageTableSpan + 2) * kPageTableSpan;
    return !mapping.is_shared && space.spare_room_used <= size_of(kSpareRoom) &&
           space.moved.size < decltype(space.moved)::kCapacity && move_pages(part, place, MREMAP_DONTUNMAP) &&
           space.moved.push({part, place});
  });
}

/// All but the first `staying` of those that were moved aside.
bool move_back(std::size_t staying) {
  auto& moved = address_space().moved;
  for (; moved.size > staying; --moved.size) {
    const auto [range, place] = moved.items[moved.size - 1];
    if (!move_pages({place, place + size_of(range)}, range.begin, 0)) return false;
  }
  return true;
}

/// Call before `range` gets `protection`. A loader or a code patcher makes a few pages writable in this way.
bool note_protection(AddressRange range, int protection) {
  return for_snapshot_parts(range, [protection](const Mapping& mapping, AddressRange part) {
    AddressSpace& space = address_space();
    const bool needs_contents = !mapping.is_writable() && (protection & PROT_WRITE) != 0;
    const auto covers = [&](const Reprotected& earlier) {
      return size_of(overlap(earlier.range, part)) == size_of(part) &&
             (earlier.first_page || !needs_contents);
    };
    if (std::ranges::any_of(space.reprotected.view(), covers)) return true;
    Reprotected change{part, mapping.protection, std::nullopt};
    if (mapping.is_shared) return false;
    if (needs_contents) {
      const std::size_t pages = size_of(part) / kPageSize;
      if (pages > decltype(space.contents)::kCapacity - space.contents.size ||
          raw_syscall(SYS_mprotect, part.begin, size_of(part), protection | PROT_READ) != 0)
        return false;
      change.first_page = std::exchange(space.contents.size, space.contents.size + pages);
      copy_pages(&space.contents.items[*change.first_page], reinterpret_cast<void*>(part.begin), pages);
    }
    return space.reprotected.push(change);
  });
}

bool undo_protection(const Reprotected& change) {
  const auto protect = [&](int protection) {
    return raw_syscall(SYS_mprotect, change.range.begin, size_of(change.range), protection) == 0;
  };
  if (change.first_page) {
    if (!protect(change.protection | PROT_WRITE)) return false;
    copy_pages(reinterpret_cast<void*>(change.range.begin),
               &address_space().contents.items[*change.first_page], size_of(change.range) / kPageSize);
  }
  return protect(change.protection);
}

bool clear_way_for(long number, const SystemCallWords& words) {
  const AddressRange range = pages_at(words[0], words[1]);
  switch (number) {
    case SYS_brk:
      return words[0] == 0 || move_aside({page_above(range.begin), page_above(address_space().heap_end)});
    case SYS_mmap:
      return (words[3] & MAP_FIXED) == 0 || move_aside(range);
    case SYS_munmap:
    case SYS_madvise:
      return move_aside(range);
    case SYS_mremap:
      return words[1] != 0 && is_runs_own(range) &&
             ((words[3] & MREMAP_FIXED) == 0 || move_aside(pages_at(words[4], words[2])));
    default:
      return (words[2] & ~(PROT_READ | PROT_WRITE | PROT_EXEC)) == 0 &&
             note_protection(range, static_cast<int>(words[2]));
  }
}

/// May count too few. Without huge pages, each anonymous page has taken a fault of its own.
long count_resident_pages(AddressRange range) {
  std::array<std::uint8_t, 1 << 14> is_resident;
  const std::span pages(is_resident.data(), std::min(is_resident.size(), size_of(range) / kPageSize));
  if (raw_syscall(SYS_mincore, range.end - pages.size() * kPageSize, pages.size() * kPageSize,
                  pages.data()) != 0)
    return 0;
  return std::ranges::count_if(pages, [](std::uint8_t flags) { return (flags & 1) != 0; });
}

void forget_made(AddressRange range) {
  auto& made = address_space().made;
  made.size -= std::ranges::remove_if(std::span(made.items.data(), made.size), [range](const Made& one) {
                 return size_of(overlap(one.range, range)) == size_of(one.range);
               }).size();
}

}  // namespace

bool note_address_space() {
  AddressSpace& space = address_space();
  space.mappings.size = 0;
  if (!space.list.read()) return false;
  while (const std::optional<Mapping> mapping = space.list.next()) {
    if (!kAreas.has(mapping->range.begin) && !space.mappings.push(*mapping)) return false;
  }
  space.sizes = read_sizes();
  space.heap_end = static_cast<std::uintptr_t>(raw_syscall(SYS_brk, 0));
  space.arena_end = page_above(arena_in_use().end);
  return space.sizes.mapped != 0;
}

std::uint64_t hash_shared_mappings() {
  std::uint64_t hash = 0;
  MappingList& list = address_space().list;
  list.read();
  while (const std::optional<Mapping> mapping = list.next()) {
    if (mapping->is_shared && mapping->is_writable())
      hash = fold(fold(hash, mapping->range.begin), mapping->range.end);
  }
  return hash;
}

bool prepare_memory_call(long number, const SystemCallWords& words) {
  AddressSpace& space = address_space();
  space.moved_before_call = space.moved.size;
  if (clear_way_for(number, words)) return true;
  move_back(space.moved_before_call);
  return false;
}

bool note_memory_call(long number, const SystemCallWords& words, long result) {
  AddressSpace& space = address_space();
  // A call that was refused has changed nothing, so the program still expects its pages.
  if (result < 0 || (number == SYS_brk && result != words[0])) {
    move_back(space.moved_before_call);
    return true;
  }
  if (number == SYS_brk) space.latest_heap_end = static_cast<std::uintptr_t>(result);
  if (number == SYS_munmap) forget_made(pages_at(words[0], words[1]));
  if (number != SYS_mmap && number != SYS_mremap) return true;
  space.has_mapped_other_kind |=
      number == SYS_mremap || (words[3] & (MAP_ANONYMOUS | MAP_SHARED)) != MAP_ANONYMOUS;
  return space.made.push({pages_at(result, words[number == SYS_mmap ? 1 : 2]), (words[2] & PROT_WRITE) != 0});
}

std::optional<long> undo_memory_calls() {
  AddressSpace& space = address_space();
  long faults = 0;
  for (const auto [range, is_writable] : space.made.view()) {
    if (is_writable && !space.has_mapped_other_kind) faults += count_resident_pages(range);
    raw_syscall(SYS_munmap, range.begin, size_of(range));
  }
  if (space.latest_heap_end > space.heap_end && !space.has_mapped_other_kind)
    faults += count_resident_pages({page_above(space.heap_end), page_above(space.latest_heap_end)});
  const bool is_undone =
      static_cast<std::uintptr_t>(raw_syscall(SYS_brk, space.heap_end)) == space.heap_end && move_back(0) &&
      std::ranges::all_of(space.reprotected.view() | std::views::reverse, undo_protection);
  space.made.size = space.spare_room_used = space.reprotected.size = space.contents.size = 0;
  space.latest_heap_end = 0;
  space.has_mapped_other_kind = false;
  return is_undone ? std::optional(faults) : std::nullopt;
}

std::optional<std::span<const AddressRange>> writable_memory() {
  AddressSpace& space = address_space();
  // An allocator may have mapped more while a fiber was made, when no call is trapped.
  const Sizes sizes = read_sizes();
  if (sizes.mapped != space.sizes.mapped) return std::nullopt;
  space.writable.size = 0;
  for (const Mapping& mapping : space.mappings.view()) {
    if (!mapping.is_writable() || mapping.is_shared) continue;
    AddressRange range = mapping.range;
    if (mapping.is_first_stack) range.begin -= sizes.stack - space.sizes.stack;
    // A run's memory is handed out without being cleared, so what lies beyond the snapshot's can stay.
    if (range.has(kRunAddress))
      range = overlap(range, {arena_in_use().begin / kPageSize * kPageSize, space.arena_end});
    space.writable.push(range);
  }
  return space.writable.view();
}

std::size_t resident_pages() { return address_space().sizes.resident / kPageSize; }

}  // namespace reweave::engine::snapshot

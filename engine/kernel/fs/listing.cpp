#include "engine/kernel/fs/listing.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/fs/file_steps.h"

namespace reweave::engine {

struct Listings {
  struct Entry {
    long position;
    std::uint32_t begin;  ///< In `records`.
    std::uint32_t size;
  };

  std::optional<std::uint32_t> order;  ///< 0 is the file system's own.
  // Of the folder that was listed last.
  Vector<std::uint64_t> records;
  Vector<Entry> entries;
};

namespace {

/// The file system's own, and then each of four seeds forwards and backwards, so that any two names get to be
/// in both orders.
constexpr std::uint32_t kListingOrders = 9;

/// Every file system lets a folder's position be set this far.
constexpr long kEndOfListing = 0x7fff'ffff;
constexpr long kHashesOfNames = 1L << 30;

/// Each call reads the whole folder, which would take too long for a larger one.
constexpr std::uint32_t kMostReorderedNames = 10'000;

Listings& listings() { return *this_run().listings; }

/// The kernel makes these folders up, in an order that programs rely on.
bool has_fixed_order(int fd) {
  struct statfs system{};
  return raw_syscall(SYS_fstatfs, fd, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
         system.f_type == SYSFS_MAGIC;
}

long position_of_name(std::string_view name, std::uint32_t order) {
  if (name == "." || name == "..") return static_cast<long>(name.size()) - 1;
  const auto hash =
      static_cast<long>(fold(fold(1, (order + 1) / 2), std::hash<std::string_view>()(name)) >> 34);
  return 2 + (order % 2 != 0 ? hash : kHashesOfNames - 1 - hash);
}

dirent64& record_of(const Listings::Entry& entry) {
  return *reinterpret_cast<dirent64*>(&listings().records[entry.begin]);
}

/// Reads the folder from its start, or as far as `most` names. Returns 0 or an error.
long read_folder(int fd, std::uint32_t most) {
  Listings& state = listings();
  state.records.clear();
  state.entries.clear();
  raw_syscall(SYS_lseek, fd, 0, SEEK_SET);
  std::array<std::uint64_t, 512> buffer;  // Each record is a whole number of these words.
  long size = 0;
  while (state.entries.size() <= most &&
         (size = raw_syscall(SYS_getdents64, fd, buffer.data(), sizeof buffer)) > 0) {
    for (auto rest = std::span(buffer).first(static_cast<std::size_t>(size) / sizeof buffer[0]);
         !rest.empty();) {
      const std::uint32_t bytes = reinterpret_cast<const dirent64*>(rest.data())->d_reclen;
      state.entries.push({0, state.records.size(), bytes});
      for (const std::uint64_t word : rest.first(bytes / sizeof buffer[0])) state.records.push(word);
      rest = rest.subspan(bytes / sizeof buffer[0]);
    }
  }
  return std::min(size, 0L);
}

void sort_entries(std::uint32_t order) {
  const Vector<Listings::Entry>& entries = listings().entries;
  for (Listings::Entry& entry : entries) entry.position = position_of_name(record_of(entry).d_name, order);
  std::ranges::sort(entries, {}, &Listings::Entry::position);
  // Two names may have one hash.
  for (std::uint32_t index = 1; index < entries.size(); ++index)
    entries[index].position = std::max(entries[index].position, entries[index - 1].position + 1);
}

/// Gives the program the entries from `position` on that fit its buffer, and moves the folder's position.
long copy_entries(const Call& call, long position) {
  const Vector<Listings::Entry>& entries = listings().entries;
  const std::span<char> buffer(call.get<char*>(1), call.get<unsigned>(2));
  std::size_t used = 0;
  const auto* entry = std::ranges::lower_bound(entries, position, {}, &Listings::Entry::position);
  for (; entry != entries.end() && used + entry->size <= buffer.size(); used += entry->size, ++entry) {
    position = record_of(*entry).d_off = entry + 1 != entries.end() ? entry[1].position : kEndOfListing;
    std::memcpy(&buffer[used], &record_of(*entry), entry->size);
  }
  raw_syscall(SYS_lseek, call.fd(), position, SEEK_SET);
  return used == 0 && entry != entries.end() ? -EINVAL : static_cast<long>(used);
}

/// Call at the start of a listing. Leaves the folder's position there.
bool is_to_be_reordered(const Call& call) {
  Listings& state = listings();
  if (state.order == 0 || has_fixed_order(call.fd())) return false;
  const long error = read_folder(call.fd(), kMostReorderedNames);
  raw_syscall(SYS_lseek, call.fd(), 0, SEEK_SET);
  if (error != 0 || state.entries.size() > kMostReorderedNames) return false;
  // Besides the two dots, it takes two names for an order.
  if (!state.order && state.entries.size() >= 4)
    state.order = choose_for_file_system(call, Op::read_file, ChoiceKind::listing_order, kListingOrders);
  return state.order.value_or(0) != 0;
}

}  // namespace

long list_folder(const Call& call) {
  if (settings().without.has(Variation::files) || call.words[1] == 0) return call.pass_on();
  Description* folder = describe(call.fd());
  if (folder == nullptr || folder->link != nullptr || folder->file != 0) return call.pass_on();
  const long position = raw_syscall(SYS_lseek, call.fd(), 0, SEEK_CUR);
  if (position == 0) folder->is_reordered = is_to_be_reordered(call);
  if (!folder->is_reordered) return call.pass_on();
  if (position == kEndOfListing) return 0;
  if (const long error = read_folder(call.fd(), UINT32_MAX); error != 0) return error;
  sort_entries(*listings().order);
  return copy_entries(call, position);
}

}  // namespace reweave::engine

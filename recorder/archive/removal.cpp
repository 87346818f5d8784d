#include "recorder/archive/removal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <unordered_set>

#include "recorder/archive/catalog.h"

namespace reweave::recorder {
namespace {

using PartKeys = std::unordered_set<Transaction::Key>;

struct Candidate {
  catalog::Entry entry;
  std::chrono::sys_seconds created;
  bool passed;
  std::array<Transaction::Key, 2> parts;
};

struct Inventory {
  std::vector<Candidate> recordings;  ///< In the order of storing.
  bool complete = true;               ///< False if a summary is damaged.
};

Inventory inventory_of(const Transaction& tables) {
  Inventory inventory;
  stored::Summary summary;
  tables.for_each(Table::summaries, [&](Transaction::Key serial, std::string_view value) {
    try {
      catalog::parse_summary(value, summary);
    } catch (const Damaged&) {
      inventory.complete = false;
      return;
    }
    inventory.recordings.push_back({{RecordingId{summary.id()}, catalog::Serial{serial}},
                                    std::chrono::sys_seconds{std::chrono::seconds{summary.created()}},
                                    summary.outcome().ending() == raw(Ending::completed),
                                    {summary.program_key(), summary.symbols_key()}});
  });
  return inventory;
}

void keep_only_parts(Transaction& tables, const PartKeys& used) {
  std::vector<Transaction::Key> unused;
  tables.for_each(Table::shared, [&](Transaction::Key key, std::string_view /*value*/) {
    if (!used.contains(key)) unused.push_back(key);
  });
  for (const Transaction::Key key : unused) tables.erase(Table::shared, key);
}

/// The least that keeping `recording` adds to the file, if the parts in `kept` stay anyway.
std::uint64_t added_bytes(const Transaction& tables, const Candidate& recording, const PartKeys& kept) {
  std::uint64_t bytes = tables.entry_bytes(Table::ids, raw(recording.entry.id)) +
                        tables.entry_bytes(Table::summaries, raw(recording.entry.serial)) +
                        tables.entry_bytes(Table::runs, raw(recording.entry.serial));
  for (const Transaction::Key part : PartKeys(recording.parts.begin(), recording.parts.end())) {
    if (!kept.contains(part)) bytes += tables.entry_bytes(Table::shared, part);
  }
  return bytes;
}

struct Kept {
  std::uint64_t bytes = 0;   ///< The sum of added_bytes.
  bool passed_over = false;  ///< Whether a recording was removed only because it did not fit.
};

/// Keeps each recording from `since` on that still fits in `budget`, the most valuable first, and removes the
/// others. Sets the counts in `result`.
Kept keep_what_fits(Transaction& tables, std::optional<std::chrono::sys_seconds> since, std::uint64_t budget,
                    PruneResult& result) {
  Inventory inventory = inventory_of(tables);
  std::ranges::sort(inventory.recordings, std::greater{}, [](const Candidate& recording) {
    return std::tuple(!recording.passed, recording.created, recording.entry.serial);
  });
  Kept kept;
  PartKeys parts;
  result.removed.clear();
  for (const Candidate& recording : inventory.recordings) {
    if (!since || recording.created >= *since) {
      if (const std::uint64_t bytes = added_bytes(tables, recording, parts); bytes <= budget - kept.bytes) {
        kept.bytes += bytes;
        parts.insert(recording.parts.begin(), recording.parts.end());
        continue;
      }
      kept.passed_over = true;
    }
    catalog::erase(tables, recording.entry);
    result.removed.push_back(to_string(recording.entry.id));
  }
  if (inventory.complete) keep_only_parts(tables, parts);
  std::ranges::reverse(result.removed);
  result.kept = inventory.recordings.size() - result.removed.size();
  result.bytes_after = tables.live_bytes();
  return kept;
}

}  // namespace

void erase_unused_parts(Transaction& tables) {
  const Inventory inventory = inventory_of(tables);
  PartKeys used;
  for (const Candidate& recording : inventory.recordings) {
    used.insert(recording.parts.begin(), recording.parts.end());
  }
  if (inventory.complete) keep_only_parts(tables, used);
}

// How full LMDB's pages end up is known only after the removing. So an attempt that leaves too much is
// abandoned, and the next has a budget that is smaller in proportion.
PruneResult apply_retention(Database& database, const Retention& retention, Commit commit) {
  const std::uint64_t most = retention.max_bytes.value_or(std::numeric_limits<std::uint64_t>::max());
  const auto nothing_fits = [&] {
    return Error(fmt::format(
        "no recording fits in {} bytes, so nothing was removed: give a larger size, such as 500M, or remove "
        "everything with `--older-than 0s`",
        most));
  };
  PruneResult result{.bytes_before = database.file_bytes()};
  std::uint64_t budget = most;
  for (bool fits = false; !fits;) {
    database.write([&](Transaction& tables) {
      if (most < tables.empty_bytes()) throw nothing_fits();
      const std::uint64_t room = most - (most % tables.page_bytes()) - tables.empty_bytes();
      const Kept kept = keep_what_fits(tables, retention.since, std::min(budget, room), result);
      const std::uint64_t used = result.bytes_after - tables.empty_bytes();
      fits = used <= room;
      if (result.kept == 0 && (kept.passed_over || !fits)) throw nothing_fits();
      if (!fits) {
        const double share = static_cast<double>(room) / static_cast<double>(used);
        budget = static_cast<std::uint64_t>(static_cast<double>(kept.bytes) * share);
      }
      if (!fits || commit == Commit::no) tables.abandon();
    });
  }
  return result;
}

}  // namespace reweave::recorder

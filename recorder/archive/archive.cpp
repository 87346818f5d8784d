#include "recorder/archive/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "recorder/archive/catalog.h"
#include "recorder/archive/removal.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;
using Key = Transaction::Key;

/// How long erasing waits for readers of what was removed, and keeps writers waiting. Only `check` reads for
/// more than a moment.
constexpr std::chrono::seconds kReaderPatience{30};

bool matches(const Filter& filter, const stored::Summary& summary) {
  const Verdict verdict = verdict_of(static_cast<Ending>(summary.outcome().ending()));
  const std::chrono::sys_seconds created{std::chrono::seconds{summary.created()}};
  return (!filter.failures_only || verdict != Verdict::pass) &&
         (!filter.verdict || verdict == *filter.verdict) && (!filter.since || created >= *filter.since) &&
         (!filter.before || created < *filter.before) && (!filter.test || summary.test() == *filter.test) &&
         (!filter.test_contains || summary.test().find(*filter.test_contains) != std::string::npos);
}

std::multimap<catalog::Serial, RecordingId> ids_by_serial(const Transaction& tables) {
  std::multimap<catalog::Serial, RecordingId> entries;
  tables.for_each(Table::ids, [&](Key id, std::string_view value) {
    entries.emplace(catalog::serial_in(value), RecordingId{id});
  });
  return entries;
}

}  // namespace

struct Archive::State {
  fs::path folder;
  std::optional<Database> database;  ///< Empty if there is no archive to read.

  void read(const std::function<void(const Transaction&)>& body) {
    if (database) database->read(body);
  }

  Database& writable() {
    if (!database) throw Error(fmt::format("there is no archive in {}", folder.string()));
    return *database;
  }

  [[nodiscard]] Error unknown(std::string_view id) const {
    return Error(fmt::format("there is no recording {} in {}: `reweave list` shows what there is", id,
                             folder.string()));
  }

  [[nodiscard]] catalog::Entry resolve(const Transaction& tables, std::string_view id) const {
    const std::vector<catalog::Entry> entries = catalog::find(tables, ids_beginning(id), 2);
    if (entries.empty()) throw unknown(id);
    if (entries.size() > 1) {
      throw Error(fmt::format("the ID {} is ambiguous: both {} and {} begin with it", id,
                              to_string(entries[0].id), to_string(entries[1].id)));
    }
    return entries.front();
  }
};

Archive::Archive(const fs::path& folder, Mode mode) : state_(std::make_unique<State>()) {
  state_->folder = folder;
  if (std::error_code error; fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    throw Error(fmt::format("{} is not a folder, so it cannot be an archive", folder.string()));
  }
  if (mode == Mode::write || exists(folder)) state_->database.emplace(folder, mode == Mode::write);
}

Archive::~Archive() = default;

bool Archive::exists(const fs::path& folder) {
  std::error_code error;
  const bool found = fs::exists(folder / kDataFile, error);
  if (error) throw_file_error("read the archive", folder, error.value());
  return found;
}

std::size_t Archive::store(std::span<Recording> recordings) {
  if (recordings.empty()) return 0;
  // Encoded first, so that other processes wait only for the writing.
  std::vector<Encoded> encoded;
  encoded.reserve(recordings.size());
  for (const Recording& recording : recordings) encoded.push_back(encode_recording(recording));

  std::size_t added = 0;
  state_->writable().write([&](Transaction& tables) { added = catalog::store(tables, encoded); });
  for (std::size_t i = 0; i < recordings.size(); ++i) {
    recordings[i].id = to_string(RecordingId{encoded[i].summary.id()});
  }
  return added;
}

Recording Archive::load(std::string_view id) const {
  ids_beginning(id);
  if (!state_->database) throw state_->unknown(id);
  Recording recording;
  state_->read([&](const Transaction& tables) {
    const catalog::Entry entry = state_->resolve(tables, id);
    try {
      recording = catalog::load(tables, entry);
    } catch (const Damaged& problem) {
      throw Error(fmt::format("the recording {} in {} is damaged: {}", to_string(entry.id),
                              state_->folder.string(), problem.what()));
    }
  });
  return recording;
}

std::vector<Summary> Archive::list(const Filter& filter) const {
  std::vector<Summary> summaries;
  state_->read([&](const Transaction& tables) {
    stored::Summary summary;
    tables.for_each(Table::summaries, [&](Key /*serial*/, std::string_view value) {
      try {
        catalog::parse_summary(value, summary);
        if (matches(filter, summary)) summaries.push_back(decode_summary(summary));
      } catch (const Damaged& problem) {
        throw Damaged(fmt::format("in one recording, {}; `reweave check` tells which", problem.what()));
      }
    });
  });
  // Only imports come out of order.
  if (!std::ranges::is_sorted(summaries, {}, &Summary::created)) {
    std::ranges::stable_sort(summaries, {}, &Summary::created);
  }
  return summaries;
}

std::vector<std::string> Archive::ids() const {
  std::vector<std::string> result;
  state_->read([&](const Transaction& tables) {
    for (const auto& [serial, id] : ids_by_serial(tables)) result.push_back(to_string(id));
  });
  return result;
}

CheckResult Archive::check() const {
  CheckResult result;
  state_->read([&](const Transaction& tables) {
    const auto entries = ids_by_serial(tables);
    for (const auto& [serial, id] : entries) {
      try {
        if (catalog::find(tables, {id, id}, 1).empty()) throw Damaged("it cannot be looked up");
        catalog::load(tables, {id, serial});
        ++result.intact;
      } catch (const Damaged& problem) {
        result.problems.push_back(
            fmt::format("the recording {} is damaged: {}", to_string(id), problem.what()));
      }
    }
    std::set<Key> nameless;
    for (const Table table : {Table::summaries, Table::runs}) {
      tables.for_each(table, [&](Key serial, std::string_view /*value*/) {
        if (!entries.contains(catalog::Serial{serial})) nameless.insert(serial);
      });
    }
    for (const Key serial : nameless) {
      result.problems.push_back(fmt::format("the recording stored as number {} has lost its ID", serial));
    }
  });
  return result;
}

std::vector<std::string> Archive::remove(std::span<const std::string> ids) {
  std::map<RecordingId, catalog::Entry> entries;
  state_->writable().write([&](Transaction& tables) {
    entries.clear();
    for (const std::string& id : ids) {
      const catalog::Entry entry = state_->resolve(tables, id);
      entries.emplace(entry.id, entry);
    }
    for (const auto& [id, entry] : entries) catalog::erase(tables, entry);
    erase_unused_parts(tables);
  });
  std::vector<std::string> removed;
  removed.reserve(entries.size());
  for (const auto& [id, entry] : entries) removed.push_back(to_string(id));
  try {
    state_->writable().erase_unused_bytes(kReaderPatience);
  } catch (const Error& problem) {
    throw Error(fmt::format("removed {}, but the bytes were not erased: {}", removed.size(), problem.what()));
  }
  return removed;
}

PruneResult Archive::prune(const Retention& retention) {
  Database& database = state_->writable();
  PruneResult result = apply_retention(database, retention, Commit::yes);
  std::string_view undone = "the bytes were not erased";
  try {
    // A full disk is when people prune. Erasing gives blocks back, which makes room for the compacted copy.
    database.erase_unused_bytes(kReaderPatience);
    undone = "the file was not shrunk";
    result.compacted = database.compact();
  } catch (const Error& problem) {
    throw Error(fmt::format("removed {} and kept {}, but {}: {}", result.removed.size(), result.kept, undone,
                            problem.what()));
  }
  result.bytes_after = database.file_bytes();
  return result;
}

PruneResult Archive::plan_prune(const Retention& retention) {
  return apply_retention(state_->writable(), retention, Commit::no);
}

}  // namespace reweave::recorder

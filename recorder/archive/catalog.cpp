#include "recorder/archive/catalog.h"

#include <cstring>
#include <map>

namespace reweave::recorder::catalog {
namespace {

std::string_view require(const Transaction& tables, Table table, Transaction::Key key) {
  const std::optional<std::string_view> value = tables.get(table, key);
  if (!value) throw Damaged("a part of it is missing");
  return *value;
}

stored::Summary summary_of(const Transaction& tables, const Entry& entry) {
  stored::Summary summary;
  parse_summary(require(tables, Table::summaries, raw(entry.serial)), summary);
  if (summary.id() != raw(entry.id)) throw Damaged("its ID leads to another recording");
  return summary;
}

/// Stores the parts that recordings have in common.
class SharedParts {
 public:
  explicit SharedParts(Transaction& tables) : tables_(tables) {}

  /// Returns the key of `message`, which must outlive this object.
  Transaction::Key add(std::string_view message) {
    // The hash only says where to start looking: a recording from elsewhere may collide on purpose.
    for (Transaction::Key key = hash_bytes(message);; ++key) {
      if (const auto known = added_.find(key); known != added_.end()) {
        if (known->second == message) return key;
      } else if (place(key, message)) {
        added_.emplace(key, message);
        return key;
      }
    }
  }

 private:
  /// Returns false if the key holds some other message.
  bool place(Transaction::Key key, std::string_view message) {
    if (const std::optional<std::string_view> old = tables_.get(Table::shared, key)) {
      try {
        return FrameReader(*old).next(limit::kMessageBytes) == message;
      } catch (const Damaged&) {  // NOLINT(bugprone-empty-catch): the copy below repairs it.
      }
    }
    std::string frame;
    append_frame(frame, message, limit::kMessageBytes);
    tables_.put(Table::shared, key, frame);
    return true;
  }

  Transaction& tables_;
  std::map<Transaction::Key, std::string_view> added_;
};

/// Whether the stored copy of a recording is sound, and worth more than a new one.
bool should_keep(const Transaction& tables, const Entry& entry, const Encoded& fresh) {
  try {
    const stored::Origin old = summary_of(tables, entry).origin();
    const stored::Origin& origin = fresh.summary.origin();
    const bool is_better = origin.imported() || old.imported() || (old.confirmed() && !origin.confirmed());
    // Only a failure has insights, which took experiments that the new campaign may not make.
    if (!is_better && (fresh.has_insights || fresh.summary.cause().empty())) return false;
    return load(tables, entry).run.trace.note(NoteKind::insight) != nullptr || is_better;
  } catch (const Damaged&) {
    return false;
  }
}

}  // namespace

Serial serial_in(std::string_view value) {
  Serial serial{};
  // No archive uses serial number 0, so a value of the wrong size leads nowhere.
  if (value.size() == sizeof serial) std::memcpy(&serial, value.data(), sizeof serial);
  return serial;
}

void parse_summary(std::string_view value, stored::Summary& summary) {
  parse(FrameReader(value).next(limit::kSummaryBytes), summary);
}

std::vector<Entry> find(const Transaction& tables, IdRange range, std::size_t most) {
  std::vector<Entry> entries;
  tables.scan(Table::ids, raw(range.first), [&](Transaction::Key id, std::string_view value) {
    if (id < raw(range.first) || id > raw(range.last)) return false;
    entries.push_back({RecordingId{id}, serial_in(value)});
    return entries.size() < most;
  });
  return entries;
}

Recording load(const Transaction& tables, const Entry& entry) {
  const stored::Summary summary = summary_of(tables, entry);
  FrameReader program(require(tables, Table::shared, summary.program_key()));
  FrameReader symbols(require(tables, Table::shared, summary.symbols_key()));
  FrameReader run(require(tables, Table::runs, raw(entry.serial)));
  Recording recording =
      decode_recording(summary, program.next(limit::kMessageBytes), symbols.next(limit::kMessageBytes), run);
  check_identity(summary, recording);
  return recording;
}

std::size_t store(Transaction& tables, std::span<Encoded> recordings) {
  SharedParts shared(tables);
  std::size_t added = 0;
  std::string frame;
  for (Encoded& recording : recordings) {
    auto& [summary, program, symbols, run, has_insights] = recording;
    if (const std::optional<std::string_view> old = tables.get(Table::ids, summary.id())) {
      const Entry entry{RecordingId{summary.id()}, serial_in(*old)};
      if (should_keep(tables, entry, recording)) continue;
      erase(tables, entry);
    } else {
      ++added;
    }
    summary.set_program_key(shared.add(program));
    summary.set_symbols_key(shared.add(symbols));
    frame.clear();
    append_frame(frame, summary.SerializeAsString(), limit::kSummaryBytes, Compress::no);

    const std::uint64_t serial =
        std::max(tables.last_key(Table::summaries), tables.last_key(Table::runs)) + 1;
    tables.put(Table::ids, summary.id(), {reinterpret_cast<const char*>(&serial), sizeof serial});
    tables.put(Table::summaries, serial, frame);
    tables.put(Table::runs, serial, run);
  }
  return added;
}

void erase(Transaction& tables, const Entry& entry) {
  tables.erase(Table::ids, raw(entry.id));
  if (const std::optional<std::string_view> value = tables.get(Table::summaries, raw(entry.serial))) {
    try {
      stored::Summary summary;
      parse_summary(*value, summary);
      // A damaged serial number must not take a sound recording with it.
      if (summary.id() != raw(entry.id)) return;
    } catch (const Damaged&) {  // NOLINT(bugprone-empty-catch): damaged recordings can be removed too.
    }
  }
  tables.erase(Table::summaries, raw(entry.serial));
  tables.erase(Table::runs, raw(entry.serial));
}

}  // namespace reweave::recorder::catalog

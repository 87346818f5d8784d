// How recordings are spread over an archive's tables. Each has a serial number, in the order of storing:
//
//   ids        ID -> serial number
//   summaries  serial number -> Summary
//   runs       serial number -> Run, Tables, Events...
//   shared     hash -> Program or Symbols, which the runs of a campaign have in common
//
// So `list` reads only summaries, and a batch of new recordings lands on a few neighbouring pages.
// Every function throws Damaged.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "recorder/archive/codec.h"
#include "recorder/archive/database.h"

namespace reweave::recorder::catalog {

enum class Serial : std::uint64_t {};

struct Entry {
  RecordingId id;
  Serial serial;
};

/// The serial number that a value of the table `ids` holds.
Serial serial_in(std::string_view value);
void parse_summary(std::string_view value, stored::Summary& summary);

/// At most `most` of the entries in a range of IDs.
std::vector<Entry> find(const Transaction& tables, IdRange range, std::size_t most);

Recording load(const Transaction& tables, const Entry& entry);

/// Returns how many IDs were new.
std::size_t store(Transaction& tables, std::span<Encoded> recordings);

/// Leaves the recording's shared parts.
void erase(Transaction& tables, const Entry& entry);

}  // namespace reweave::recorder::catalog

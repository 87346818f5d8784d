// Parsing of Protobuf messages that nobody vouches for. Every function throws Damaged.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"
#include "proto/v1/recording.pb.h"
#include "recorder/archive/limits.h"

namespace reweave::recorder {

namespace stored = proto::v1;

/// For a message with no repeated field, or one that is small by its frame's limit.
void parse(std::string_view bytes, google::protobuf::MessageLite& message);

/// An empty item takes two bytes on disk and a hundred in memory, so they are counted before parsing.
void check_item_count(std::string_view message);

/// The same for a message whose fields are all packed columns of varints.
void check_column_lengths(std::string_view message);

/// `number` as one of the first `count` enumerators, which readers use as indexes.
template <class Enum>
Enum enumerator(std::uint32_t number, std::size_t count, std::string_view what) {
  if (number >= count) {
    throw Damaged("it has an unknown " + std::string(what) + " (" + std::to_string(number) + ")");
  }
  return static_cast<Enum>(number);
}

}  // namespace reweave::recorder

#include "recorder/archive/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <map>

namespace reweave::recorder {
namespace {

using google::protobuf::internal::WireFormatLite;

[[noreturn]] void malformed() { throw Damaged("a message is malformed"); }

/// Calls `visit(field number, bytes after the tag)` for each top-level field.
template <class Visit>
void scan(std::string_view message, Visit visit) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  while (!in.ExpectAtEnd()) {
    const std::uint32_t tag = in.ReadTag();
    const int start = in.CurrentPosition();
    if (tag == 0 || !WireFormatLite::SkipField(&in, tag)) malformed();
    visit(WireFormatLite::GetTagFieldNumber(tag), message.substr(start, in.CurrentPosition() - start));
  }
}

}  // namespace

void parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) malformed();
}

void check_item_count(std::string_view message) {
  std::uint64_t items = 0;
  scan(message, [&](int /*field*/, std::string_view /*bytes*/) { limit::kItems.check(++items); });
}

void check_column_lengths(std::string_view message) {
  check_item_count(message);
  std::map<int, std::uint64_t> entries;
  scan(message, [&](int field, std::string_view bytes) {
    // Each varint has one byte with the high bit clear.
    entries[field] += std::ranges::count_if(bytes, [](unsigned char byte) { return byte < 0x80; });
    limit::kColumnEntries.check(entries[field]);
  });
}

}  // namespace reweave::recorder

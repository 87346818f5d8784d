// The messages of a recording, as an archive or a file holds them, behind valid checksums.
#include <optional>
#include <vector>

#include "fuzz/common.h"
#include "recorder/archive/codec.h"

namespace reweave::fuzz {
namespace {

std::optional<recorder::Recording> decode(std::string_view input) {
  const auto next = [&input] {
    const std::string_view message = input.substr(0, input.find(kSeparator));
    input.remove_prefix(std::min(input.size(), message.size() + kSeparator.size()));
    return message;
  };
  try {
    recorder::stored::Summary summary;
    recorder::parse(next(), summary);
    const std::string_view program = next();
    const std::string_view symbols = next();
    std::string frames;
    while (!input.empty()) {
      recorder::append_frame(frames, next(), recorder::limit::kMessageBytes, recorder::Compress::no);
    }
    recorder::FrameReader run(frames);
    return recorder::decode_recording(summary, program, symbols, run);
  } catch (const recorder::Damaged&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (const auto recording = decode(bytes_of(data, size))) use(*recording);
  return 0;
}

}  // namespace reweave::fuzz

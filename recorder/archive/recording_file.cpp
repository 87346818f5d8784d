#include "recorder/archive/recording_file.h"

#include <fmt/core.h>

#include <array>
#include <fstream>
#include <optional>

#include "recorder/archive/codec.h"
#include "recorder/archive/file.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

/// As in PNG: the high bit and the line ends show when a transfer has treated the file as text.
constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'W', 'V', '\r', '\n', '\x1a', '\n'};

struct Header {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kFormatVersion;
  std::uint32_t count = 0;
};

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void write_one(const File& file, const Recording& recording) {
  const Encoded parts = encode_recording(recording);
  std::string head;
  append_frame(head, parts.summary.SerializeAsString(), limit::kSummaryBytes);
  append_frame(head, parts.program, limit::kMessageBytes);
  append_frame(head, parts.symbols, limit::kMessageBytes);
  const std::uint64_t size = head.size() + parts.run.size();
  limit::kStoredBytes.check(size);
  file.write(head.insert(0, bytes_of(size)));
  file.write(parts.run);
}

Recording decode_one(std::string_view bytes) {
  FrameReader frames(bytes);
  stored::Summary summary;
  parse(frames.next(limit::kSummaryBytes), summary);
  const std::string program(frames.next(limit::kMessageBytes));
  const std::string symbols(frames.next(limit::kMessageBytes));
  Recording recording = decode_recording(summary, program, symbols, frames);
  check_identity(summary, recording);
  recording.origin.imported = true;
  return recording;
}

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path) {
    std::error_code error;
    left_ = fs::file_size(path, error);
    if (error) throw_file_error("read", path, error.value());
    in_.open(path, std::ios::binary);
    if (!in_) throw_file_error("read", path, errno);
    if (!is_recording_file(path)) throw Error(fmt::format("{} is not a recording file", path.string()));
  }

  void each(const std::function<void(Recording)>& take) {
    const auto header = next<Header>();
    if (header.magic != kMagic) throw Damaged("its first bytes are changed, as by a transfer in text mode");
    check_format_version(header.version, path_.string());
    std::string bytes;
    for (std::uint32_t i = 0; i < header.count; ++i) {
      const auto size = next<std::uint64_t>();
      limit::kStoredBytes.check(size);
      if (size > left_) throw Damaged("it is cut short");
      bytes.resize(size);
      fill(bytes.data(), size);
      take(decode_one(bytes));
    }
    if (left_ != 0) throw Damaged("it goes on after its last recording");
  }

 private:
  template <class Plain>
  Plain next() {
    Plain value{};
    fill(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  void fill(char* out, std::uint64_t size) {
    if (size > left_ || !in_.read(out, static_cast<std::streamsize>(size))) throw Damaged("it is cut short");
    left_ -= size;
  }

  fs::path path_;
  std::ifstream in_;
  std::uint64_t left_ = 0;
};

}  // namespace

bool is_recording_file(const fs::path& path) {
  std::array<char, 4> start{};
  std::error_code error;
  return fs::is_regular_file(path, error) &&
         std::ifstream(path, std::ios::binary).read(start.data(), start.size()) &&
         std::equal(start.begin(), start.end(), kMagic.begin());
}

void write_recording_file(const fs::path& path, const Recording& recording) {
  write_file(path, [&](const File& file) {
    file.write(bytes_of(Header{.count = 1}));
    write_one(file, recording);
  });
}

void write_recordings(const fs::path& path, std::uint32_t count,
                      const std::function<Recording(std::uint32_t)>& recording_at) {
  write_file(path, [&](const File& file) {
    file.write(bytes_of(Header{.count = count}));
    for (std::uint32_t i = 0; i < count; ++i) write_one(file, recording_at(i));
  });
}

void read_recordings(const fs::path& path, const std::function<void(Recording)>& take) {
  try {
    Reader(path).each(take);
  } catch (const Damaged& problem) {
    throw Error(fmt::format("{} is damaged: {}", path.string(), problem.what()));
  }
}

Recording read_recording_file(const fs::path& path) {
  std::optional<Recording> only;
  read_recordings(path, [&](Recording recording) {
    if (only) {
      throw Error(fmt::format("{} holds several recordings: `reweave import` it, and name one by its ID",
                              path.string()));
    }
    only = std::move(recording);
  });
  if (!only) throw Error(fmt::format("{} holds no recording", path.string()));
  return std::move(*only);
}

}  // namespace reweave::recorder

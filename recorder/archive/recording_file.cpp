#include "recorder/archive/recording_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>
#include <optional>

#include "recorder/archive/codec.h"
#include "recorder/archive/file.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

/// As in PNG: the high bit and the line ends show when a transfer has treated the file as text.
constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'W', 'V', '\r', '\n', '\x1a', '\n'};
/// This much of it says what the file is meant to be.
constexpr std::size_t kSignatureBytes = 4;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kFormatVersion;
  std::uint32_t count = 0;
};

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void write_header(const File& file, std::uint32_t count) {
  if (::isatty(file.descriptor()) != 0) throw Error("a recording file is not text: name a file, or a pipe");
  file.write(bytes_of(FileHeader{.count = count}));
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

/// Reads from front to back, so the file may be a pipe.
class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path), in_(path == kStandardStream ? std::cin : file_) {
    if (path == kStandardStream) return;
    file_.open(path, std::ios::binary);
    if (!file_) throw_file_error("read", path, errno);
    if (std::error_code error; fs::is_directory(path, error)) throw_file_error("read", path, EISDIR);
  }

  void each(const std::function<void(Recording)>& take) {
    FileHeader header{.magic = {}};
    in_.read(reinterpret_cast<char*>(&header), sizeof header);
    if (in_.gcount() == 0) throw Damaged("it is empty");
    if (!std::equal(kMagic.begin(), kMagic.begin() + kSignatureBytes, header.magic.begin())) {
      throw Error(fmt::format("{} is not a recording file", path_.string()));
    }
    if (!in_) throw Damaged("it is cut short");
    if (header.magic != kMagic) throw Damaged("its first bytes are changed, as by a transfer in text mode");
    check_format_version(header.version, path_.string());
    for (std::uint32_t i = 0; i < header.count; ++i) take(decode_one(next_recording()));
    if (in_.peek() != std::ifstream::traits_type::eof()) throw Damaged("it goes on after its last recording");
  }

 private:
  /// The stated size is believed only as far as bytes have really come.
  std::string next_recording() {
    std::uint64_t size = 0;
    fill(reinterpret_cast<char*>(&size), sizeof size);
    limit::kStoredBytes.check(size);
    std::string bytes;
    while (bytes.size() < size) {
      const std::size_t start = bytes.size();
      bytes.resize(std::min(size, start + limit::kMebi));
      fill(&bytes[start], bytes.size() - start);
    }
    return bytes;
  }

  void fill(char* out, std::size_t size) {
    if (!in_.read(out, static_cast<std::streamsize>(size))) throw Damaged("it is cut short");
  }

  fs::path path_;
  std::ifstream file_;
  std::istream& in_;
};

}  // namespace

bool is_recording_file(const fs::path& path) {
  std::array<char, kSignatureBytes> start{};
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  // So that a file which has lost its beginning is not taken for a bad schedule.
  if (path.extension() == ".rwv") return true;
  return std::ifstream(path, std::ios::binary).read(start.data(), start.size()) &&
         std::equal(start.begin(), start.end(), kMagic.begin());
}

void check_overwrite_of_named_files(const fs::path& output, const Recording& recording) {
  std::vector<std::string> words = recording.launch.command;
  words.push_back(recording.launch.wrapped);
  for (const auto& module : recording.run.trace.modules) words.push_back(module.path);
  check_overwrite(output, words, recording.launch.directory);
  // The folder that it was recorded in may be another machine's, and this one its counterpart.
  if (recording.origin.imported) check_overwrite(output, words);
}

void write_recording_file(const fs::path& path, const Recording& recording) {
  write_file(path, [&](const File& file) {
    write_header(file, 1);
    write_one(file, recording);
  });
}

void write_recordings(const fs::path& path, std::uint32_t count,
                      const std::function<Recording(std::uint32_t)>& recording_at) {
  if (std::error_code error;
      count == 0 && !is_stream(path) && fs::file_size(path, error) > sizeof(FileHeader) && !error) {
    throw Error(fmt::format("no recording matches, so {} is left as it is: remove it to write an empty pack",
                            path.string()));
  }
  write_file(path, [&](const File& file) {
    write_header(file, count);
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

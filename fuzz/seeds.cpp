// fuzz_seeds FIXTURES CORPUS: starts each fuzzer's corpus from the files of format version 1.
#include <filesystem>
#include <iostream>

#include "fuzz/common.h"
#include "recorder/archive/codec.h"
#include "recorder/archive/file.h"
#include "recorder/archive/recording_file.h"

namespace reweave::fuzz {
namespace {

namespace fs = std::filesystem;

std::string messages_of(const recorder::Recording& recording) {
  const recorder::Encoded parts = recorder::encode_recording(recording);
  std::string input = parts.summary.SerializeAsString();
  input.append(kSeparator).append(parts.program).append(kSeparator).append(parts.symbols);
  for (recorder::FrameReader run(parts.run); !run.done();) {
    input.append(kSeparator).append(run.next(recorder::limit::kMessageBytes));
  }
  return input;
}

void write_seeds(const fs::path& fixtures, const fs::path& corpus) {
  for (const char* name : {"file", "message", "schedule"}) fs::create_directories(corpus / name);
  fs::copy_file(fixtures / "lock_order.schedule", corpus / "schedule/seed",
                fs::copy_options::overwrite_existing);
  recorder::read_recordings(fixtures / "all.rwv", [&](const recorder::Recording& recording) {
    recorder::write_recording_file(corpus / "file" / recording.id, recording);
    recorder::write_file(corpus / "message" / recording.id, messages_of(recording));
  });
}

}  // namespace
}  // namespace reweave::fuzz

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: fuzz_seeds FIXTURES CORPUS\n";
    return 2;
  }
  reweave::fuzz::write_seeds(argv[1], argv[2]);
}

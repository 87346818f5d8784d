// The standard input that every run is fed, and how much of its source the runs have used.
#pragma once

#include <string>

#include "engine/protocol/lane.h"
#include "recorder/model/recording.h"
#include "replay/run/descriptor.h"

namespace reweave::replay {

class InputCopy {
 public:
  /// What a recording kept.
  explicit InputCopy(const recorder::Input& input = {});

  /// What comes from `source`, which is left as it is until a run reads it, and then goes only as far as that
  /// run. A pipe that gives nothing for `patience` is taken to stay silent. A terminal counts as silent at
  /// once.
  InputCopy(Descriptor source, Nanoseconds patience);

  /// For the lanes' input files: read-only, and with an offset of its own.
  [[nodiscard]] Descriptor open() const;

  /// Brings a lane up to date with what is known.
  void supply(StandardInput& lane) const;
  /// Fetches what a run has asked for, and lets it go on. Throws Error past the limit, and Interrupted.
  void answer(StandardInput& lane);
  /// Call after each run.
  void note_use(const StandardInput& lane);

  /// Leaves the source where the run that went furthest did, for whatever reads it next.
  void release();

  /// What a run that has read `size` bytes depends on.
  [[nodiscard]] recorder::Input read_up_to(std::uint64_t size) const;

 private:
  bool is_readable(Nanoseconds patience);
  void take(std::uint64_t size);
  void peek(Nanoseconds patience);
  void store(std::uint64_t offset, std::string_view more);

  Descriptor source_;
  Nanoseconds patience_{};
  bool is_pipe_ = false;
  Descriptor file_ = memory_file("reweave input");  ///< Of a file: a copy, from where its offset was.
  off_t start_ = 0;

  // Of a pipe.
  std::string bytes_;
  std::uint64_t taken_ = 0;  ///< The bytes after these have only been looked at, and are still in the pipe.
  StandardInput::Rest rest_ = StandardInput::Rest::end_of_file;

  std::uint64_t furthest_ = 0;
};

}  // namespace reweave::replay

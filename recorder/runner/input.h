// The recorded copy of standard input, from which every run is fed.
#pragma once

#include "engine/protocol/lane.h"
#include "recorder/model/recording.h"
#include "recorder/runner/descriptor.h"

namespace reweave::recorder {

class InputCopy {
 public:
  explicit InputCopy(Input input = {});

  /// This process's own standard input. A pipe is left unread until a run wants it, since it may be meant for
  /// whatever follows in a script. A terminal counts as open and silent.
  static InputCopy of_this_process();

  /// Reads the pipe until it ends, or has been silent for `patience`. Throws Error if it holds too much.
  void fetch(Nanoseconds patience);

  [[nodiscard]] InputState state() const;
  [[nodiscard]] const Input& input() const { return input_; }
  /// Read-only, and with an offset of its own.
  [[nodiscard]] Descriptor open() const;

 private:
  void publish() const;

  Input input_;
  bool known_ = true;
  Descriptor file_ = memory_file("reweave input");
};

}  // namespace reweave::recorder

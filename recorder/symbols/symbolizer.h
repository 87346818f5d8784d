// Turns a trace's addresses into functions, files, lines and variables.
#pragma once

#include <memory>

#include "recorder/model/trace.h"

namespace reweave::recorder {

/// Keeps debug information open and answers cached, so use one for a whole campaign.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;

  /// Fills `trace.symbols` for its sites, stacks, objects and notes. What cannot be resolved is left out.
  void resolve(Trace& trace);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reweave::recorder

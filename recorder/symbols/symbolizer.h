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
  /// Notes of coroutines that turn out to be about something else are dropped.
  void resolve(Trace& trace);

  /// Where `function`, which has code at `address`, is handed to whatever runs it, such as "pool.cpp:33": the
  /// line of a lambda, or else the one line that calls the coroutine or takes the function's address. Empty
  /// if unknown.
  std::string origin_of(const Trace& trace, Address address, const std::string& function);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reweave::recorder

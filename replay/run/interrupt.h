// Ctrl-C and its relatives, as a request to stop that the loops look at.
#pragma once

#include <cstdint>
#include <exception>

namespace reweave::replay {

/// From now on SIGINT, SIGTERM and SIGHUP only make interrupted() true. A second SIGINT ends the process.
void catch_interrupts();

bool interrupted();

/// The signal that made interrupted() true.
int interrupting_signal();

/// Thrown out of a wait for the program. Whoever has results so far catches it and keeps them.
class Interrupted : public std::exception {
 public:
  enum class Reason : std::uint8_t {
    signal,   ///< To reweave.
    time,     ///< The deadline has passed.
    wrapper,  ///< The wrapper has signalled the program, as it does to stop a server.
  };

  explicit Interrupted(Reason why = Reason::signal) : reason(why) {}
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }

  Reason reason;
};

}  // namespace reweave::replay

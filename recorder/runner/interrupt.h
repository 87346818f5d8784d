// Ctrl-C and its relatives, as a request to stop that the loops look at.
#pragma once

#include <exception>

namespace reweave::recorder {

/// From now on SIGINT, SIGTERM and SIGHUP only make interrupted() true. A second SIGINT ends the process.
void catch_interrupts();

bool interrupted();

/// Thrown out of a wait for the program. Whoever has results so far catches it and keeps them.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

}  // namespace reweave::recorder

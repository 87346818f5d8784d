#pragma once

#include <string>

#include "recorder/model/error.h"

namespace reweave::replay {

/// The archive could not take a failure. That may have taken all night to find, so its report comes along.
struct UnstoredFailure : recorder::Error {
  UnstoredFailure(const std::string& message, std::string text) : Error(message), report(std::move(text)) {}

  std::string report;  ///< Lines that are safe for a terminal.
};

}  // namespace reweave::replay

#pragma once

#include <stdexcept>

namespace reweave::recorder {

/// A wrong call or a broken environment. The message is one line that names the cause; the exit code is 2.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace reweave::recorder

#include "cli/command.h"
#include "recorder/model/error.h"

namespace reweave::cli {

int compile(const std::vector<std::string>& /*command*/) {
  throw recorder::Error("this build of reweave has no support for instrumented programs");
}

}  // namespace reweave::cli

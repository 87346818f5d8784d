// Sanitizers in a program that calls explore. Such a program was not started by a supervisor, so its
// sanitizers have only the options that its user gave them.
#include <cstdint>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/state.h"

extern "C" {
[[gnu::weak]] void __ubsan_get_current_report_data(const char** kind, const char** message, const char** file,
                                                   unsigned* line, unsigned* column, char** address);
}

namespace reweave::engine {

/// UBSan calls this before it prints a report. It would then go on, and a run that passes shows no output.
extern "C" [[gnu::visibility("default")]] void __ubsan_on_report() {
  if (current_task() == nullptr || bubble().whole_program || __ubsan_get_current_report_data == nullptr)
    return;
  const char* kind = nullptr;
  const char* message = nullptr;
  const char* file = nullptr;
  unsigned line = 0;
  unsigned column = 0;
  char* address = nullptr;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  fail(Message(Topic::undefined_behaviour, message), address);
}

}  // namespace reweave::engine

// Sanitizers in a program that calls explore. Such a program was not started by a supervisor, so its
// sanitizers have only the options that its user gave them.
#include <cstdint>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/text.h"
#include "engine/worker/batch.h"

extern "C" {
[[gnu::weak]] int __asan_report_present();
[[gnu::weak]] void __ubsan_get_current_report_data(const char** kind, const char** message, const char** file,
                                                   unsigned* line, unsigned* column, char** address);
}

namespace reweave::engine {
namespace {

/// AddressSanitizer's fibers are used once each, and the kernel allows a process only so many mappings.
constexpr std::int64_t kTasksPerWorker = 1024;

void bound_fibers() {
  if (__asan_report_present != nullptr) retire_worker_after(kTasksPerWorker);
}
REWEAVE_HOOK(factory_start, bound_fibers);

}  // namespace

/// UBSan calls this before it prints a report. It would then go on, and a run that passes shows no output.
extern "C" [[gnu::visibility("default")]] void __ubsan_on_report() {
  if (current_task() == nullptr || bubble.whole_program || __ubsan_get_current_report_data == nullptr) return;
  const char* kind = nullptr;
  const char* message = nullptr;
  const char* file = nullptr;
  unsigned line = 0;
  unsigned column = 0;
  char* address = nullptr;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  fail(Text("UndefinedBehaviorSanitizer: ", message), address);
}

}  // namespace reweave::engine

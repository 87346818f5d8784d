#include "engine/memory/sanitizers.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>

#include <charconv>
#include "engine/base/environment.h"
#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/invocation.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/sanitizers.h"

// The parts of <sanitizer/*.h> that are used. Each is null without its sanitizer.
extern "C" {
[[gnu::weak]] int __asan_report_present();
[[gnu::weak]] const char* __asan_get_report_description();
[[gnu::weak]] void* __asan_get_report_address();
[[gnu::weak]] std::size_t __asan_get_free_stack(void* address, std::uint64_t* frames, std::size_t most,
                                                int* thread);
[[gnu::weak]] std::size_t __asan_get_alloc_stack(void* address, std::uint64_t* frames, std::size_t most,
                                                 int* thread);
[[gnu::weak]] void __lsan_do_leak_check();
}

namespace reweave::engine::memory {
namespace {

template <class Function>
void find(Function& function, const char* name, void* module = RTLD_DEFAULT) {
  function = reinterpret_cast<Function>(dlsym(module, name));
}

void note_stack(decltype(&__asan_get_free_stack) get, void* address, Topic heading) {
  std::array<std::uint64_t, 32> frames{};
  int thread = 0;
  const std::size_t size = get(address, frames.data(), frames.size(), &thread);
  if (size != 0) add_note(NoteKind::related, heading, {.stack = add_stack({frames.data(), size})});
}

/// UBSan and LeakSanitizer keep no record of a report, so it is read back from the end of the run's output.
std::string_view last_output() {
  constexpr long kMostBytes = 1 << 20;
  auto* const buffer = static_cast<char*>(allocate_for_run(kMostBytes));
  const long end = raw_syscall(SYS_lseek, STDERR_FILENO, 0, SEEK_CUR);
  const long size =
      raw_syscall(SYS_pread64, STDERR_FILENO, buffer, kMostBytes, std::max(end - kMostBytes, 0L));
  return {buffer, static_cast<std::size_t>(std::max(size, 0L))};
}

/// Of the first lines of `report` that read like "    #1 0x4011b7 in main".
StackId read_stack(std::string_view report) {
  std::array<std::uint64_t, 32> frames{};
  std::size_t size = 0;
  for (; size < frames.size(); ++size) {
    const Text mark(" #", size, " 0x");
    const std::size_t at = report.find(mark);
    if (at == std::string_view::npos || (size != 0 && at > report.find("\n\n"))) break;
    report.remove_prefix(at + std::string_view(mark).size());
    std::from_chars(report.begin(), report.end(), frames[size], 16);
  }
  return size != 0 ? add_stack({frames.data(), size}) : StackId::none;
}

/// Suppressions match the names of functions, which LeakSanitizer has been told not to look up.
bool has_unusable_suppressions() {
  const char* (*suppressions)() = nullptr;
  find(suppressions, "__lsan_default_suppressions");
  const char* options = find_variable(original_variables(), "LSAN_OPTIONS");
  return suppressions != nullptr && *suppressions() != '\0' && options != nullptr &&
         std::string_view(options).find(kNoSanitizerSymbols) != std::string_view::npos;
}

/// Ends the run if LeakSanitizer is what is ending the process. Its check at exit may come after the run's
/// end.
void judge_leak_check(std::string_view output) {
  const std::size_t leaks = output.rfind("LeakSanitizer: detected memory leaks");
  const bool is_broken = output.find("LeakSanitizer has encountered a fatal error") != std::string_view::npos;
  if (leaks == std::string_view::npos && !is_broken) return;
  Ending ending = Ending::unmodelled;
  if (is_broken) {
    add_note(NoteKind::cause,
             Message(Topic::unmodelled, "LeakSanitizer where it cannot trace (set detect_leaks=0)"));
  } else if (has_unusable_suppressions()) {
    add_note(NoteKind::cause,
             Message(Topic::unmodelled, "__lsan_default_suppressions without LSAN_OPTIONS=symbolize=1"));
  } else {
    ending = Ending::failed;
    add_note(NoteKind::cause, Topic::leaked_memory, {.stack = read_stack(output.substr(leaks))});
  }
  if (lane().phase != Phase::concluded) end_run(ending);
  lane().outcome.ending = ending;
  lane().outcome.code = 0;
}

Message undefined_behaviour(std::string_view output) {
  constexpr std::string_view kMark = "runtime error: ";
  const std::size_t mark = output.rfind(kMark);
  if (mark == std::string_view::npos) return Topic::sanitizer_report;
  output.remove_prefix(mark + kMark.size());
  return Message(Topic::undefined_behaviour, output.substr(0, output.find('\n')));
}

void on_death() {
  const Task* task = current_task();
  if (!worker.is_serving) return;
  const Uncontrolled uncontrolled;
  const std::string_view output = last_output();
  const bool is_asan = __asan_report_present != nullptr && __asan_report_present() != 0;
  // A child's end is for its parent to judge, as in a death test.
  if (!is_asan && is_first_process()) judge_leak_check(output);
  if (task == nullptr) return;
  void* address = is_asan ? __asan_get_report_address() : nullptr;
  note_cause_of_end(
      is_asan ? Message(Topic::address_sanitizer, __asan_get_report_description())
              : undefined_behaviour(output),
      {.task = task->id, .stack = capture_stack(), .address = reinterpret_cast<std::uintptr_t>(address)});
  if (!is_first_process()) return;
  if (is_asan) {
    note_stack(__asan_get_free_stack, address, Topic::block_freed);
    note_stack(__asan_get_alloc_stack, address, Topic::block_allocated);
  }
  end_run(Ending::failed);
}

void watch_runtime(void* module) {
  void (*set_callback)(void (*)()) = nullptr;
  find(set_callback, "__sanitizer_set_death_callback", module);
  if (set_callback != nullptr) set_callback(on_death);
}

}  // namespace

void meet_sanitizers() {
  watch_runtime(RTLD_DEFAULT);
  // GCC's UBSan is a runtime of its own, even beside AddressSanitizer.
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (std::string_view(module->l_name).find("/libubsan.") == std::string_view::npos) continue;
    if (void* handle = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD)) watch_runtime(handle);
  }
  // Each fiber has a thread control block and a stack of its own, so it is a thread to these two sanitizers,
  // and switches need no announcing.
  if (__asan_report_present != nullptr || __lsan_do_leak_check != nullptr) use_fibers_once({});
  dlerror();  // The program must not find the failed lookups there.
}

}  // namespace reweave::engine::memory

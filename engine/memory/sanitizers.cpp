// Lets a program that was built with AddressSanitizer or UBSan run in a bubble, and makes a report of theirs
// a failure with stacks.

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine::memory {
namespace {

/// The part of <sanitizer/asan_interface.h> that is used. Null without AddressSanitizer.
struct AddressSanitizer {
  using GetStack = std::size_t (*)(void* address, std::uint64_t* frames, std::size_t most, int* thread);
  int (*report_present)() = nullptr;
  const char* (*description)() = nullptr;
  void* (*address)() = nullptr;
  GetStack free_stack = nullptr;
  GetStack allocation_stack = nullptr;
};
constinit AddressSanitizer asan;

template <class Function>
void find(Function& function, const char* name, void* module = RTLD_DEFAULT) {
  function = reinterpret_cast<Function>(dlsym(module, name));
}

void note_stack(AddressSanitizer::GetStack get, void* address, Topic heading) {
  std::array<std::uint64_t, 32> frames{};
  int thread = 0;
  const std::size_t size = get(address, frames.data(), frames.size(), &thread);
  if (size != 0) add_note(NoteKind::related, heading, {.stack = add_stack({frames.data(), size})});
}

/// UBSan keeps no record of a report, so its message is read back from the run's output.
Message undefined_behaviour() {
  constexpr std::string_view kMark = "runtime error: ";
  std::array<char, 8192> buffer{};
  const long end = raw_syscall(SYS_lseek, STDERR_FILENO, 0, SEEK_CUR);
  const long size = raw_syscall(SYS_pread64, STDERR_FILENO, buffer.data(), buffer.size(),
                                std::max(end - std::ssize(buffer), 0L));
  std::string_view output(buffer.data(), static_cast<std::size_t>(std::max(size, 0L)));
  const std::size_t mark = output.rfind(kMark);
  if (mark == std::string_view::npos) return Topic::sanitizer_report;
  output.remove_prefix(mark + kMark.size());
  return Message(Topic::undefined_behaviour, output.substr(0, output.find('\n')));
}

void on_death() {
  const Task* task = current_task();
  if (task == nullptr) return;
  const Uncontrolled uncontrolled;
  const bool is_asan = asan.report_present != nullptr && asan.report_present() != 0;
  void* address = is_asan ? asan.address() : nullptr;
  add_note(
      NoteKind::cause,
      is_asan ? Message(Topic::address_sanitizer, asan.description()) : undefined_behaviour(),
      {.task = task->id, .stack = capture_stack(), .address = reinterpret_cast<std::uintptr_t>(address)});
  if (is_asan) {
    note_stack(asan.free_stack, address, Topic::block_freed);
    note_stack(asan.allocation_stack, address, Topic::block_allocated);
  }
  end_run(Ending::failed);
}

void watch_runtime(void* module) {
  void (*set_callback)(void (*)()) = nullptr;
  find(set_callback, "__sanitizer_set_death_callback", module);
  if (set_callback != nullptr) set_callback(on_death);
}

void meet_sanitizers() {
  watch_runtime(RTLD_DEFAULT);
  // GCC's UBSan is a runtime of its own, even beside AddressSanitizer.
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (std::string_view(module->l_name).find("/libubsan.") == std::string_view::npos) continue;
    if (void* handle = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD)) watch_runtime(handle);
  }
  find(asan.report_present, "__asan_report_present");
  if (asan.report_present != nullptr) {
    find(asan.description, "__asan_get_report_description");
    find(asan.address, "__asan_get_report_address");
    find(asan.free_stack, "__asan_get_free_stack");
    find(asan.allocation_stack, "__asan_get_alloc_stack");
    // Each fiber has a thread control block and a stack of its own, so it is a thread to AddressSanitizer,
    // and switches need no announcing.
    use_fibers_once({});
  }
  dlerror();  // The program must not find the failed lookups there.
}
REWEAVE_HOOK(factory_start, meet_sanitizers);

}  // namespace
}  // namespace reweave::engine::memory

#include "engine/memory/hooks/modules.h"

#include <link.h>

#include "engine/kernel/thread/exiting.h"
#include "engine/memory/detector.h"
#include "engine/memory/findings.h"
#include "engine/memory/globals.h"
#include "engine/memory/heap.h"
#include "engine/memory/hookless_code.h"
#include "engine/memory/hookless_order.h"
#include "engine/memory/hooks/abseil.h"
#include "engine/memory/hooks/allocator_api.h"
#include "engine/platform/code_owner.h"
#include "engine/platform/imports.h"
#include "engine/platform/libstdcxx.h"
#include "engine/platform/real.h"
#include "engine/sites/sites.h"

namespace reweave::engine::memory {
namespace {

void acquire_registrations(void* /*unused*/) {
  if (TaskState* self = current_task_state()) self->acquire(detector_state().exit_registrations);
}

/// The executable's symbols come before the engine's. One that only takes the address of malloc has an
/// undefined symbol with a value.
bool defines_own_malloc() {
  Dl_info found{};
  Elf64_Sym* symbol = nullptr;
  void* const function = dlsym(RTLD_DEFAULT, "malloc");
  return owner_of_code(reinterpret_cast<std::uintptr_t>(function)) == CodeOwner::program &&
         dladdr1(function, &found, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
         symbol != nullptr && symbol->st_shndx != SHN_UNDEF;
}

/// Clang has the executable call __tsan_init from one of its constructors, which come after the run's start.
bool executable_has_hooks() {
  bool has_hooks = false;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* answer) {
        *static_cast<bool*>(answer) = imports_any(*first, {"__tsan_func_entry"});
        return 1;
      },
      &has_hooks);
  return has_hooks;
}

}  // namespace

void prepare_detector() {
  // Only the factory needs to look, and it has not started to serve.
  if (!worker.is_serving && executable_has_hooks()) has_hooked_module = true;
  if (!has_hooked_module || worker.detector.if_made() != nullptr) return;
  const Uncontrolled uncontrolled;
  DetectorCache& cache = *worker.detector;
  const ClassicLocale classic = find_classic_locale();
  cache.classic_locale = classic.counted_object;
  cache.string_code = find_string_code();
  cache.has_own_malloc = defines_own_malloc();
  default_allocator();
  watch_code_without_hooks();
  // The facet's inline members fill a cache without order, as they do for each std::regex.
  const auto [facet, facet_end] = classic.character_facet;
  if (facet != 0) declare_benign(facet, facet_end - facet);
}

void scan_modules() {
  if (worker.detector.if_made() == nullptr) return;
  bool is_first = true;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* first) {
        if (std::exchange(*static_cast<bool*>(first), false)) {
          if (std::exchange(detector_cache().loads_scanned, module->dlpi_adds) == module->dlpi_adds) return 1;
          forget_modules();
        }
        note_if_without_hooks(*module);
        annotate_abseil(*module);
        wrap_allocator_calls(*module);
        return 0;
      },
      &is_first);
}

/// An exit handler, such as a static variable's destructor, comes after the call that registered it.
REWEAVE_INTERPOSER int register_at_exit(void (*handler)(void*), void* argument, void* module)
    REWEAVE_SYMBOL("__cxa_atexit");
int register_at_exit(void (*handler)(void*), void* argument, void* module) {
  const auto real = REAL_AS(register_at_exit, "__cxa_atexit");
  const int result = real(handler, argument, module);
  // Handlers run in reverse order, so these two come just before the program's.
  real(step_before_exit_handler, reinterpret_cast<void*>(handler), module);
  if (TaskState* self = task_state_if_enabled()) {
    self->release(detector_state().exit_registrations);
    real(acquire_registrations, nullptr, module);
  }
  return result;
}

/// Each module with hooks calls this from a constructor: before the first run, or in the middle of one. No
/// access has been seen until then, so the order that the tasks had among them does not matter.
REWEAVE_INTERPOSER void __tsan_init() {
  has_hooked_module = true;
  if (current_task() == nullptr) return;
  prepare_detector();
  scan_modules();
  if (worker.observer != nullptr) return;
  start_detector();
  // The detector must hear of every locked instruction, so none may stay muted.
  finish_sites();
  arm_sites();
  for (Task* task : bubble().tasks) {
    if (task != nullptr && is_local(*task)) add_task_state(*task, nullptr);
  }
}

}  // namespace reweave::engine::memory

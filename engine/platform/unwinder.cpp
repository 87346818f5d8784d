#include "engine/platform/unwinder.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <unwind.h>

#include "engine/platform/exports.h"
#include "engine/platform/forwarding.h"
#include "engine/platform/imports.h"

namespace reweave::engine {

// The linker sends every call in the engine here: see PrivateLibraries.cmake.
// clang-format off
#define REWEAVE_UNWINDER_FUNCTIONS(ACTION)                                                                  \
  ACTION(Backtrace) ACTION(DeleteException) ACTION(GetCFA) ACTION(GetDataRelBase) ACTION(GetGR)             \
  ACTION(GetIP) ACTION(GetIPInfo) ACTION(GetLanguageSpecificData) ACTION(GetRegionStart)                    \
  ACTION(GetTextRelBase) ACTION(RaiseException) ACTION(Resume) ACTION(Resume_or_Rethrow) ACTION(SetGR)      \
  ACTION(SetIP)
// clang-format on

#define REWEAVE_FORWARD_TO_OWN(name) REWEAVE_FORWARD(name, "__wrap__Unwind_" #name, "__real__Unwind_" #name)
REWEAVE_UNWINDER_FUNCTIONS(REWEAVE_FORWARD_TO_OWN)

namespace {

[[gnu::constructor]] void use_programs_unwinder() {
  // A sanitizer defines _Unwind_RaiseException too, but not this.
  const link_map* library = find_exporter("_Unwind_SetGR");
  if (library == nullptr) return;
#define REWEAVE_FORWARD_TO_LIBRARY(name) reweave_target_of_##name = find_export(*library, "_Unwind_" #name);
  REWEAVE_UNWINDER_FUNCTIONS(REWEAVE_FORWARD_TO_LIBRARY)
}

int may_end_threads(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  return static_cast<int>(imports_any(*module, {"pthread_exit", "pthread_cancel", "thrd_exit"}));
}

}  // namespace

void prepare_unwinder() {
  if (dl_iterate_phdr(may_end_threads, nullptr) != 0) dlopen(LIBGCC_S_SO, RTLD_NOW);
  use_programs_unwinder();
  // GCC's fills a table on first use, and needs it even to serve a frame that another copy is unwinding.
  _Unwind_Backtrace([](_Unwind_Context* /*context*/, void* /*data*/) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace reweave::engine

// libstdc++.so has no hooks, yet it counts references for instrumented code. These interposers supply the
// order that its counts give, which a run without sites (sites/sites.h) would miss.
#include "engine/platform/libstdcxx.h"

#include <cxxabi.h>

#include <exception>

#include "engine/memory/detector.h"
#include "engine/memory/location.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

/// Whoever drops the last reference to an object destroys it, after all that the other holders did.
void drop_reference(TaskState& self, const void* object) {
  if (object == nullptr) return;
  if (Location* location = annotated_location(reinterpret_cast<std::uintptr_t>(object))) {
    self.acquire(location->latest.released);
    self.release(location->latest.released);
  }
}

}  // namespace

REWEAVE_INTERPOSER void release_exception(std::exception_ptr* exception)
    REWEAVE_SYMBOL(REWEAVE_RELEASE_EXCEPTION);
void release_exception(std::exception_ptr* exception) {
  if (TaskState* self = task_state_if_enabled()) drop_reference(*self, counted_object(*exception));
  REAL_FOUND_BY(reweave::engine::memory::release_exception,
                dlsym(RTLD_NEXT, REWEAVE_RELEASE_EXCEPTION))(exception);
}

/// It may destroy facets of the program's. The classic locale has no count.
REWEAVE_INTERPOSER void destroy_locale(std::locale* locale) REWEAVE_SYMBOL(REWEAVE_DESTROY_LOCALE);
void destroy_locale(std::locale* locale) {
  TaskState* self = task_state_if_enabled();
  if (self != nullptr && counted_object(*locale) != detector_cache().classic_locale)
    drop_reference(*self, counted_object(*locale));
  REAL_FOUND_BY(reweave::engine::memory::destroy_locale, dlsym(RTLD_NEXT, REWEAVE_DESTROY_LOCALE))(locale);
}

}  // namespace reweave::engine::memory

using __cxxabiv1::__cxa_end_catch;

/// A handler holds a reference to its exception too.
extern "C" void __cxxabiv1::__cxa_end_catch() {
  using namespace reweave::engine;  // NOLINT(google-build-using-namespace)
  if (memory::TaskState* self = memory::task_state_if_enabled()) {
    const std::exception_ptr caught = std::current_exception();
    memory::drop_reference(*self, counted_object(caught));
  }
  REAL(__cxa_end_catch)();
}

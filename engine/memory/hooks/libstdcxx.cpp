// libstdc++.so has no hooks, yet it counts references and copies text for instrumented code. These
// interposers supply the order that its counts give, which a run without sites (sites/sites.h) would miss,
// and its accesses.
#include "engine/platform/libstdcxx.h"

#include "engine/memory/detector.h"
#include "engine/memory/hooks/library_call.h"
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

REWEAVE_INTERPOSER void release_exception(void* exception) {
  if (TaskState* self = task_state_if_enabled()) drop_reference(*self, counted_object(exception));
  REAL_AS(release_exception, REWEAVE_RELEASE_EXCEPTION)(exception);
}
REWEAVE_ONLY_FOR_VERSION(release_exception, REWEAVE_RELEASE_EXCEPTION "@CXXABI_1.3.13");

/// A handler holds a reference to its exception too.
REWEAVE_INTERPOSER void end_catch() {
  if (TaskState* self = task_state_if_enabled()) drop_reference(*self, caught_exception());
  REAL_AS(end_catch, "__cxa_end_catch")();
}
REWEAVE_ONLY_FOR_VERSION(end_catch, "__cxa_end_catch@CXXABI_1.3");

/// It may destroy facets of the program's. The classic locale has no count.
REWEAVE_INTERPOSER void destroy_locale(void* locale) {
  TaskState* self = task_state_if_enabled();
  if (self != nullptr && counted_object(locale) != detector_cache().classic_locale)
    drop_reference(*self, counted_object(locale));
  REAL_AS(destroy_locale, REWEAVE_DESTROY_LOCALE)(locale);
}
REWEAVE_ONLY_FOR_VERSION(destroy_locale, REWEAVE_DESTROY_LOCALE "@GLIBCXX_3.4");

REWEAVE_INTERPOSER void* insert_text(std::ostream* stream, Chars text, Size size) {
  TaskState* self = task_state_if_enabled();
  if (const Code code = self != nullptr ? instrumented_site(*self, REWEAVE_CALL) : nullptr) {
    const Accesses accesses(*self, code);
    accesses.read(text, size);
    // Tasks may share the standard streams, and a buffer of the program's own making may have a lock.
    if (const void* position = put_pointer_of(*stream)) accesses.write(position, sizeof(void*));
  }
  return REAL_AS(insert_text, REWEAVE_INSERT_TEXT)(stream, text, size);
}
REWEAVE_ONLY_FOR_VERSION(insert_text, REWEAVE_INSERT_TEXT "@GLIBCXX_3.4.9");

}  // namespace reweave::engine::memory

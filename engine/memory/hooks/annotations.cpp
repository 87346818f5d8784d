// The calls by which a library describes its own synchronisation to ThreadSanitizer: those of
// <sanitizer/tsan_interface.h>, and the older dynamic annotations that Abseil still makes.
#include "engine/memory/hooks/annotations.h"

#include "engine/memory/access.h"
#include "engine/memory/findings.h"
#include "engine/memory/location.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory::annotation {
namespace {

// The flags of __tsan_mutex_*.
constexpr unsigned kReadLock = 1 << 3;
constexpr unsigned kTryLockFailed = 1 << 5;

using File = const char*;

Location* location_for(Address address) {
  return current_task_state() != nullptr ? annotated_location(address) : nullptr;
}

/// An annotation is no part of the operation that it describes, so another task may run between the two. If
/// it is on the wrong side of that operation, this is where the race shows. Returns `address`.
Address after_step(Address address, Code code) {
  TaskState* self = current_task_state();
  if (self != nullptr && self->ignores_order == 0 && !peek_cell(address).is_freed())
    step_on_memory(*self, {Op::annotation, address, 1, code, true});
  return address;
}

/// A lock's own code is ignored, so its use is noted here: see Observer::on_use.
void use(Address address, Code code) {
  if (TaskState* self = current_task_state())
    check_access(*self, address, 1, kAtomicRead, self->calls.origin(code));
}

/// Neighbours that share a granule with either end keep their records.
void reset_range(Address address, std::size_t size) {
  const Address begin = (address + kGranule - 1) / kGranule * kGranule;
  const Address end = (address + size) / kGranule * kGranule;
  if (current_task_state() != nullptr && begin < end) forget_range(begin, end - begin);
}

void access_object(Address address, Record kind, Code code) {
  if (TaskState* self = current_task_state()) access_range(*self, address, 1, kind, code);
}

}  // namespace

void acquire(Address address) {
  if (const Location* location = location_for(address))
    current_task_state()->acquire(location->latest.released);
}

void release(Address address) {
  if (Location* location = location_for(address)) current_task_state()->release(location->latest.released);
}

void lock(Address address, bool shared, CallFrame call) {
  const Location* location = location_for(address);
  if (location == nullptr) return;
  TaskState& self = *current_task_state();
  self.acquire(location->latest.released);
  if (!shared) self.acquire(location->read_released);
  self.calls.take_lock(address, shared, call);
}

void unlock(Address address, bool shared) {
  Location* location = location_for(address);
  if (location == nullptr) return;
  TaskState& self = *current_task_state();
  self.calls.drop_lock(address);
  self.release(shared ? location->read_released : location->latest.released);
}

/// A count never goes below 0: the detector may have started between a begin and its end.
void ignore(int accesses, int order) {
  TaskState* self = current_task_state();
  if (self == nullptr) return;
  self->ignores_accesses = std::max(self->ignores_accesses + accesses, 0);
  self->ignores_order = std::max(self->ignores_order + order, 0);
}

#pragma GCC visibility push(default)
extern "C" {

void __tsan_acquire(Address address) { acquire(after_step(address, REWEAVE_CALLER)); }
void __tsan_release(Address address) { release(after_step(address, REWEAVE_CALLER)); }

void __tsan_mutex_pre_lock(Address /*mutex*/, unsigned /*flags*/) { ignore(1, 1); }
void __tsan_mutex_post_lock(Address mutex, unsigned flags, int /*recursion*/) {
  ignore(-1, -1);
  if ((flags & kTryLockFailed) != 0) return;
  lock(mutex, (flags & kReadLock) != 0, REWEAVE_CALL);
  use(mutex, REWEAVE_CALLER);
}
int __tsan_mutex_pre_unlock(Address mutex, unsigned flags) {
  use(mutex, REWEAVE_CALLER);
  unlock(mutex, (flags & kReadLock) != 0);
  ignore(1, 1);
  return 1;
}
void __tsan_mutex_post_unlock(Address /*mutex*/, unsigned /*flags*/) { ignore(-1, -1); }
void __tsan_mutex_pre_signal(Address /*mutex*/, unsigned /*flags*/) { ignore(1, 1); }
void __tsan_mutex_post_signal(Address /*mutex*/, unsigned /*flags*/) { ignore(-1, -1); }
void __tsan_mutex_pre_divert(Address /*mutex*/, unsigned /*flags*/) { ignore(-1, -1); }
void __tsan_mutex_post_divert(Address /*mutex*/, unsigned /*flags*/) { ignore(1, 1); }

void __tsan_ignore_thread_begin() { ignore(1, 0); }
void __tsan_ignore_thread_end() { ignore(-1, 0); }

void __tsan_external_read(Address object, Code caller, void* /*tag*/) {
  access_object(object, kRead, caller != nullptr ? caller : REWEAVE_CALLER);
}
void __tsan_external_write(Address object, Code caller, void* /*tag*/) {
  access_object(object, kWrite, caller != nullptr ? caller : REWEAVE_CALLER);
}

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter)
void AnnotateHappensBefore(File, int, Address address) { release(after_step(address, REWEAVE_CALLER)); }
void AnnotateHappensAfter(File, int, Address address) { acquire(after_step(address, REWEAVE_CALLER)); }
void AnnotateRWLockAcquired(File, int, Address mutex, long writes) { lock(mutex, writes == 0, REWEAVE_CALL); }
void AnnotateRWLockReleased(File, int, Address mutex, long writes) { unlock(mutex, writes == 0); }
void AnnotateBenignRace(File, int, Address address, const char*) { declare_benign(address, 1); }
void AnnotateBenignRaceSized(File, int, Address address, std::size_t size, const char*) {
  declare_benign(address, size);
}
void AnnotateNewMemory(File, int, Address address, std::size_t size) { reset_range(address, size); }
void AnnotateIgnoreReadsBegin(File, int) { ignore(1, 0); }
void AnnotateIgnoreReadsEnd(File, int) { ignore(-1, 0); }
void AnnotateIgnoreWritesBegin(File, int) { ignore(1, 0); }
void AnnotateIgnoreWritesEnd(File, int) { ignore(-1, 0); }
void AnnotateIgnoreSyncBegin(File, int) { ignore(0, 1); }
void AnnotateIgnoreSyncEnd(File, int) { ignore(0, -1); }

// These tell the detector nothing that it uses. A program's own fibers count as the task that runs them.
#define REWEAVE_IGNORED(name) \
  std::uintptr_t name() { return 0; }
REWEAVE_IGNORED(__tsan_mutex_create)
REWEAVE_IGNORED(__tsan_mutex_destroy)
REWEAVE_IGNORED(__tsan_external_register_tag)
REWEAVE_IGNORED(__tsan_external_register_header)
REWEAVE_IGNORED(__tsan_external_assign_tag)
REWEAVE_IGNORED(__tsan_get_current_fiber)
REWEAVE_IGNORED(__tsan_create_fiber)
REWEAVE_IGNORED(__tsan_destroy_fiber)
REWEAVE_IGNORED(__tsan_switch_to_fiber)
REWEAVE_IGNORED(__tsan_set_fiber_name)
REWEAVE_IGNORED(__tsan_flush_memory)
REWEAVE_IGNORED(__tsan_check_no_mutexes_held)
REWEAVE_IGNORED(AnnotateRWLockCreate)
REWEAVE_IGNORED(AnnotateRWLockCreateStatic)
REWEAVE_IGNORED(AnnotateRWLockDestroy)
REWEAVE_IGNORED(AnnotateCondVarSignal)
REWEAVE_IGNORED(AnnotateCondVarSignalAll)
REWEAVE_IGNORED(AnnotateCondVarWait)
REWEAVE_IGNORED(AnnotateMutexIsUsedAsCondVar)
REWEAVE_IGNORED(AnnotateMutexIsNotPHB)
REWEAVE_IGNORED(AnnotatePublishMemoryRange)
REWEAVE_IGNORED(AnnotateUnpublishMemoryRange)
REWEAVE_IGNORED(AnnotateMemoryIsInitialized)
REWEAVE_IGNORED(AnnotateMemoryIsUninitialized)
REWEAVE_IGNORED(AnnotateEnableRaceDetection)
REWEAVE_IGNORED(AnnotateThreadName)
REWEAVE_IGNORED(AnnotateTraceMemory)
REWEAVE_IGNORED(AnnotateFlushState)
REWEAVE_IGNORED(AnnotateNoOp)
REWEAVE_IGNORED(RunningOnValgrind)
// NOLINTEND(readability-identifier-naming, readability-named-parameter)

}  // extern "C"
#pragma GCC visibility pop

}  // namespace reweave::engine::memory::annotation

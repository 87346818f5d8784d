// Interposes the allocator and the mapping of memory. In a plain build each function only passes its call on.
#include <malloc.h>
#include <sys/mman.h>

#include <cstdarg>
#include <cstdlib>

#include "engine/memory/detector.h"
#include "engine/memory/heap.h"
#include "engine/memory/shadow.h"
#include "engine/platform/real.h"

using reweave::engine::memory::AllocatorCall;
using reweave::engine::memory::CallFrame;
using reweave::engine::memory::default_allocator;
using reweave::engine::memory::forget_range;
using reweave::engine::memory::kPage;
using reweave::engine::memory::task_state_if_enabled;
using reweave::engine::memory::TaskState;

namespace {

template <class Allocate>
[[gnu::always_inline]] inline void* allocate(std::size_t size, CallFrame call, Allocate real) {
  TaskState* self = task_state_if_enabled();
  if (self == nullptr || self->is_in_allocator) return real();
  void* const block = [&] {
    const AllocatorCall inside(*self);
    return real();
  }();
  return note_allocated(*self, block, size, call);
}

void forget_pages(const void* address, std::size_t size) {
  if (task_state_if_enabled() == nullptr || address == MAP_FAILED) return;
  forget_range(reinterpret_cast<std::uintptr_t>(address), (size + kPage - 1) / kPage * kPage);
}

}  // namespace

REWEAVE_INTERPOSER void* malloc(std::size_t size) noexcept {
  return allocate(size, REWEAVE_CALL, [=] { return REAL(malloc)(size); });
}

REWEAVE_INTERPOSER void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocate(count * size, REWEAVE_CALL, [=] { return REAL(calloc)(count, size); });
}

REWEAVE_INTERPOSER void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, REWEAVE_CALL, [=] { return REAL(aligned_alloc)(alignment, size); });
}

REWEAVE_INTERPOSER void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, REWEAVE_CALL, [=] { return REAL(memalign)(alignment, size); });
}

REWEAVE_INTERPOSER int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
  int error = 0;
  allocate(size, REWEAVE_CALL, [&] {
    error = REAL(posix_memalign)(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

REWEAVE_INTERPOSER void* realloc(void* pointer, std::size_t size) noexcept {
  TaskState* self = task_state_if_enabled();
  if (self != nullptr && !self->is_in_allocator && pointer != nullptr)
    return resize_block(*self, pointer, size, REWEAVE_CALL);
  return allocate(size, REWEAVE_CALL, [=] { return REAL(realloc)(pointer, size); });
}

REWEAVE_INTERPOSER void free(void* pointer) noexcept {
  TaskState* self = task_state_if_enabled();
  if (self == nullptr || self->is_in_allocator || pointer == nullptr) return REAL(free)(pointer);
  free_block(*self, default_allocator(), pointer, REWEAVE_CALL);
}

REWEAVE_INTERPOSER void* mmap(void* hint, std::size_t size, int protection, int flags, int descriptor,
                              off_t offset) noexcept {
  void* address = REAL(mmap)(hint, size, protection, flags, descriptor, offset);
  forget_pages(address, size);
  return address;
}

REWEAVE_INTERPOSER [[gnu::alias("mmap")]] void* mmap64(void*, std::size_t, int, int, int, off64_t) noexcept;

REWEAVE_INTERPOSER int munmap(void* address, std::size_t size) noexcept {
  const int result = REAL(munmap)(address, size);
  if (result == 0) forget_pages(address, size);
  return result;
}

REWEAVE_INTERPOSER void* mremap(void* old, std::size_t old_size, std::size_t size, int flags, ...) noexcept {
  std::va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  void* address = REAL(mremap)(old, old_size, size, flags, wanted);
  if (address != MAP_FAILED) forget_pages(old, old_size);
  forget_pages(address, size);
  return address;
}

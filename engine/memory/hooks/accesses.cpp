// The functions that `-fsanitize=thread` makes the compiler call around functions and plain accesses.
#include "engine/memory/access.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

[[gnu::always_inline]] inline void range(const void* pointer, std::size_t size, Record kind, Code code) {
  if (TaskState* self = current_task_state()) {
    --self->fast_accesses;
    access_range(*self, reinterpret_cast<std::uintptr_t>(pointer), size, kind, code);
  }
}

template <std::size_t Size, Record Kind>
[[gnu::always_inline]] inline void plain(const void* pointer, Code code) {
  TaskState* self = current_task_state();
  if (self == nullptr) return;
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if constexpr (Size <= kGranule) {
    access<Size, Kind>(*self, address, code);
  } else if (self->fast_accesses >= 2 && address % kGranule == 0) {
    access<kGranule, Kind>(*self, address, code);
    access<kGranule, Kind>(*self, address + kGranule, code);
  } else {
    range(pointer, Size, Kind, code);
  }
}

}  // namespace

#define REWEAVE_PLAIN_HOOK(name, size, kind) \
  REWEAVE_INTERPOSER void name(const void* address) { plain<size, kind>(address, REWEAVE_CALLER); }

#define REWEAVE_SAME_HOOK(name, as) REWEAVE_INTERPOSER [[gnu::alias(#as)]] void name(const void* address);

#define REWEAVE_PLAIN_HOOKS(size)                                            \
  REWEAVE_PLAIN_HOOK(__tsan_read##size, size, kRead)                         \
  REWEAVE_PLAIN_HOOK(__tsan_write##size, size, kWrite)                       \
  REWEAVE_SAME_HOOK(__tsan_unaligned_read##size, __tsan_read##size)          \
  REWEAVE_SAME_HOOK(__tsan_unaligned_write##size, __tsan_write##size)        \
  REWEAVE_SAME_HOOK(__tsan_volatile_read##size, __tsan_read##size)           \
  REWEAVE_SAME_HOOK(__tsan_volatile_write##size, __tsan_write##size)         \
  REWEAVE_SAME_HOOK(__tsan_unaligned_volatile_read##size, __tsan_read##size) \
  REWEAVE_SAME_HOOK(__tsan_unaligned_volatile_write##size, __tsan_write##size)

REWEAVE_PLAIN_HOOKS(1)
REWEAVE_PLAIN_HOOKS(2)
REWEAVE_PLAIN_HOOKS(4)
REWEAVE_PLAIN_HOOKS(8)
REWEAVE_PLAIN_HOOKS(16)

REWEAVE_SAME_HOOK(__tsan_vptr_read, __tsan_read8)

/// A destructor begins by storing its own class's table, which changes nothing in the most derived one.
REWEAVE_INTERPOSER void __tsan_vptr_update(void* const* address, const void* table) {
  if (*address != table) plain<sizeof table, kWrite>(address, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER void __tsan_read_range(const void* address, std::size_t size) {
  range(address, size, kRead, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER void __tsan_write_range(const void* address, std::size_t size) {
  range(address, size, kWrite, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER void __tsan_func_entry(Code caller) {
  if (TaskState* self = current_task_state()) self->calls.enter(caller, REWEAVE_CALLER, REWEAVE_CALLER_STACK);
}

REWEAVE_INTERPOSER void __tsan_func_exit() {
  if (TaskState* self = current_task_state()) self->calls.leave();
}

// Libraries call these in place of an unaligned access when they are built with any sanitizer.
#define REWEAVE_UNALIGNED_HOOKS(bits)                                                                   \
  REWEAVE_INTERPOSER std::uint##bits##_t __sanitizer_unaligned_load##bits(const void* address) {        \
    std::uint##bits##_t value = 0;                                                                      \
    plain<sizeof value, kRead>(address, REWEAVE_CALLER);                                                \
    std::memcpy(&value, address, sizeof value);                                                         \
    return value;                                                                                       \
  }                                                                                                     \
  REWEAVE_INTERPOSER void __sanitizer_unaligned_store##bits(void* address, std::uint##bits##_t value) { \
    plain<sizeof value, kWrite>(address, REWEAVE_CALLER);                                               \
    std::memcpy(address, &value, sizeof value);                                                         \
  }

REWEAVE_UNALIGNED_HOOKS(16)
REWEAVE_UNALIGNED_HOOKS(32)
REWEAVE_UNALIGNED_HOOKS(64)

}  // namespace reweave::engine::memory

// The functions that `-fsanitize=thread` makes the compiler call in place of atomic operations. Each carries
// its operation out for real, since threads outside the bubble may share the memory. A stale one is the
// exception: real memory already holds a later store.
#include <cstring>
#include <mutex>
#include <type_traits>
#include <utility>

#include "engine/core/scheduler.h"
#include "engine/memory/atomic.h"
#include "engine/memory/globals.h"
#include "engine/platform/processor.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

using Atomic8 = std::uint8_t;
using Atomic16 = std::uint16_t;
using Atomic32 = std::uint32_t;
using Atomic64 = std::uint64_t;
using Atomic128 = __uint128_t;

template <class T>
T real_load(const T* address) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}

/// Returns what was there.
template <class T>
T real_swap_if(T* address, T expected, T desired) {
  return __sync_val_compare_and_swap(address, expected, desired);
}

Atomic128 real_load(const Atomic128* address) { return atomic_load_128(address); }

Atomic128 real_swap_if(Atomic128* address, Atomic128 expected, Atomic128 desired) {
  return compare_and_swap_128(address, expected, desired);
}

template <class T, class Change>
T real_update(T* address, Change change) {
  for (T old = real_load(address);;) {
    const T found = real_swap_if(address, old, change(old));
    if (found == old) return old;
    old = found;
  }
}

template <class T>
std::uint64_t digest(T value) {
  if constexpr (std::is_same_v<T, Atomic128>) {
    return fold(fold(0, static_cast<std::uint64_t>(value)), static_cast<std::uint64_t>(value >> 64));
  } else {
    return value;
  }
}

template <class T>
Atomic describe(Op op, const T* address, Code code) {
  return {op, reinterpret_cast<std::uintptr_t>(address), sizeof(T), code};
}

template <class T>
T load(const T* address, int order, Code code) {
  TaskState* self = current_task_state();
  if (self == nullptr) return real_load(address);
  const Atomic atomic = describe(Op::atomic_load, address, code);
  Store* stale = nullptr;
  if (before_atomic(*self, atomic, true, digest(real_load(address))))
    stale = choose_stale(*self, atomic, real_load(address),
                         {Intent::Kind::load, MemoryOrder(order).is_seq_cst()});
  const T value = stale != nullptr ? static_cast<T>(stale->value) : real_load(address);
  after_atomic(*self, atomic, {value, value, true, false, MemoryOrder(order), stale});
  return value;
}

template <class T, class Change>
T update(Op op, T* address, int order, Code code, Change change) {
  TaskState* self = current_task_state();
  if (self == nullptr) return real_update(address, change);
  const Atomic atomic = describe(op, address, code);
  const T seen = real_load(address);
  self->task->operands = fold(fold(0, digest(change(T{}))), digest(change(static_cast<T>(~T{}))));
  const bool reads = op != Op::atomic_store;
  Store* stale = nullptr;
  if (before_atomic(*self, atomic, change(seen) == seen, digest(seen))) {
    stale =
        choose_stale(*self, atomic, real_load(address),
                     {reads ? Intent::Kind::update : Intent::Kind::store, MemoryOrder(order).is_seq_cst()});
  }
  const T old = stale != nullptr ? static_cast<T>(stale->value) : real_update(address, change);
  after_atomic(*self, atomic, {old, change(old), reads, true, MemoryOrder(order), stale});
  return old;
}

/// The orders of a compare-exchange that succeeds and of one that fails, and whether it may fail spuriously.
struct ExchangeMode {
  int order;
  int failure_order;
  bool is_weak = false;
};

/// Returns whether it has swapped. If not, `*expected` is set to what it found.
template <class T>
bool try_exchange(T* address, T* expected, T desired, ExchangeMode mode, Code code) {
  const T wanted = *expected;
  TaskState* self = current_task_state();
  if (self == nullptr) {
    const T old = real_swap_if(address, wanted, desired);
    if (old != wanted) *expected = old;
    return old == wanted;
  }
  const Atomic atomic = describe(Op::compare_exchange, address, code);
  const T seen = real_load(address);
  self->task->operands = fold(fold(0, digest(wanted)), digest(desired));
  const bool stepped = before_atomic(*self, atomic, seen != wanted || seen == desired, digest(seen));
  const bool is_seq_cst =
      MemoryOrder(mode.order).is_seq_cst() || MemoryOrder(mode.failure_order).is_seq_cst();
  const T present = real_load(address);
  Store* const stale =
      stepped ? choose_stale(*self, atomic, present, {Intent::Kind::compare_exchange, is_seq_cst, wanted})
              : nullptr;
  T old = stale != nullptr ? static_cast<T>(stale->value) : present;
  const bool is_spurious =
      stepped && mode.is_weak && old == wanted && fails_spuriously(*self, atomic, wanted);
  if (stale == nullptr && !is_spurious) old = real_swap_if(address, wanted, desired);
  const bool swapped = old == wanted && !is_spurious;
  if (stepped && !swapped) record_failed_attempt(*self->task);
  after_atomic(*self, atomic,
               {old, swapped ? desired : old, true, swapped,
                MemoryOrder(swapped ? mode.order : mode.failure_order), stale});
  if (old != wanted) *expected = old;
  return swapped;
}

/// A program that was linked with the engine may lack libatomic: the linker saw no need for it.
bool has_libatomic() { return REAL_AS(has_libatomic, "__atomic_is_lock_free") != nullptr; }

/// Calls `action` with the atomic as a pointer to a number, and returns true, if it is to be treated as one.
template <class Action>
bool as_number(std::size_t size, void* address, Action action) {
  if ((current_task_state() == nullptr && has_libatomic()) ||
      (reinterpret_cast<std::uintptr_t>(address) & (size - 1)) != 0)
    return false;
  const auto attempt = [&]<class T>(T* typed) {
    if (size == sizeof(T)) action(typed);
    return size == sizeof(T);
  };
  return attempt(static_cast<Atomic8*>(address)) || attempt(static_cast<Atomic16*>(address)) ||
         attempt(static_cast<Atomic32*>(address)) || attempt(static_cast<Atomic64*>(address)) ||
         attempt(static_cast<Atomic128*>(address));
}

template <class T>
T get(const void* from) {
  T value = 0;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void put(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// What stands in for libatomic.

void locked_exchange(std::size_t size, void* address, void* value, void* result, int /*order*/) {
  const std::lock_guard lock(wide_atomics_mutex);
  auto* const bytes = static_cast<char*>(address);
  for (std::size_t at = 0; at < size; ++at)
    static_cast<char*>(result)[at] = std::exchange(bytes[at], char{static_cast<char*>(value)[at]});
}

void locked_load(std::size_t size, void* address, void* result, int /*order*/) {
  const std::lock_guard lock(wide_atomics_mutex);
  std::memcpy(result, address, size);
}

void locked_store(std::size_t size, void* address, void* value, int /*order*/) {
  const std::lock_guard lock(wide_atomics_mutex);
  std::memcpy(address, value, size);
}

bool locked_compare_exchange(std::size_t size, void* address, void* expected, void* desired, int /*order*/,
                             int /*failure_order*/) {
  const std::lock_guard lock(wide_atomics_mutex);
  const bool is_equal = std::memcmp(address, expected, size) == 0;
  std::memcpy(is_equal ? address : expected, is_equal ? desired : address, size);
  return is_equal;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REWEAVE_UPDATE_HOOK(bits, name, result)                                                           \
  REWEAVE_INTERPOSER Atomic##bits __tsan_atomic##bits##_##name(Atomic##bits* address, Atomic##bits value, \
                                                               int order) {                               \
    return update(Op::atomic_update, address, order, REWEAVE_CALLER,                                      \
                  [value]([[maybe_unused]] auto old) { return static_cast<Atomic##bits>(result); });      \
  }

#define REWEAVE_TRY_HOOK(bits, name, is_weak)                                                               \
  REWEAVE_INTERPOSER int __tsan_atomic##bits##_##name(Atomic##bits* address, Atomic##bits* expected,        \
                                                      Atomic##bits desired, int order, int failure_order) { \
    return try_exchange(address, expected, desired, {order, failure_order, is_weak}, REWEAVE_CALLER) ? 1    \
                                                                                                     : 0;   \
  }

#define REWEAVE_ATOMIC_HOOKS(bits)                                                                        \
  REWEAVE_INTERPOSER Atomic##bits __tsan_atomic##bits##_load(const Atomic##bits* address, int order) {    \
    return load(address, order, REWEAVE_CALLER);                                                          \
  }                                                                                                       \
  REWEAVE_INTERPOSER void __tsan_atomic##bits##_store(Atomic##bits* address, Atomic##bits value,          \
                                                      int order) {                                        \
    update(Op::atomic_store, address, order, REWEAVE_CALLER, [value](auto /*old*/) { return value; });    \
  }                                                                                                       \
  REWEAVE_INTERPOSER Atomic##bits __tsan_atomic##bits##_compare_exchange_val(                             \
      Atomic##bits* address, Atomic##bits expected, Atomic##bits desired, int order, int failure_order) { \
    try_exchange(address, &expected, desired, {order, failure_order}, REWEAVE_CALLER);                    \
    return expected;                                                                                      \
  }                                                                                                       \
  REWEAVE_TRY_HOOK(bits, compare_exchange_strong, false)                                                  \
  REWEAVE_TRY_HOOK(bits, compare_exchange_weak, true)                                                     \
  REWEAVE_UPDATE_HOOK(bits, exchange, value)                                                              \
  REWEAVE_UPDATE_HOOK(bits, fetch_add, old + value)                                                       \
  REWEAVE_UPDATE_HOOK(bits, fetch_sub, old - value)                                                       \
  REWEAVE_UPDATE_HOOK(bits, fetch_and, (old & value))                                                     \
  REWEAVE_UPDATE_HOOK(bits, fetch_or, old | value)                                                        \
  REWEAVE_UPDATE_HOOK(bits, fetch_xor, old ^ value)                                                       \
  REWEAVE_UPDATE_HOOK(bits, fetch_nand, ~(old & value))
// NOLINTEND(bugprone-macro-parentheses)

REWEAVE_ATOMIC_HOOKS(8)
REWEAVE_ATOMIC_HOOKS(16)
REWEAVE_ATOMIC_HOOKS(32)
REWEAVE_ATOMIC_HOOKS(64)
REWEAVE_ATOMIC_HOOKS(128)

REWEAVE_INTERPOSER void __tsan_atomic_thread_fence(int order) {
  if (TaskState* self = current_task_state()) fence(*self, MemoryOrder(order), REWEAVE_CALLER);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/// It orders nothing between tasks.
REWEAVE_INTERPOSER void __tsan_atomic_signal_fence(int /*order*/) {}

// Clang leaves an atomic structure to these functions of libatomic's if its members need less alignment than
// its size. For the sizes that the processor lacks, libatomic takes a mutex, which is a switch point and
// gives order.
#define REWEAVE_LIBATOMIC(Result, name, parameters)                                      \
  REWEAVE_INTERPOSER Result generic_##name parameters REWEAVE_SYMBOL("__atomic_" #name); \
  Result generic_##name parameters
#define REAL_LIBATOMIC(name) (has_libatomic() ? REAL_AS(generic_##name, "__atomic_" #name) : locked_##name)

REWEAVE_LIBATOMIC(void, load, (std::size_t size, void* address, void* result, int order)) {
  const Code code = REWEAVE_CALLER;
  if (as_number(size, address, [&](auto* typed) { put(result, load(typed, order, code)); })) return;
  REAL_LIBATOMIC(load)(size, address, result, order);
}

REWEAVE_LIBATOMIC(void, store, (std::size_t size, void* address, void* value, int order)) {
  const Code code = REWEAVE_CALLER;
  const auto action = [&]<class T>(T* typed) {
    update(Op::atomic_store, typed, order, code, [&](T /*old*/) { return get<T>(value); });
  };
  if (!as_number(size, address, action)) REAL_LIBATOMIC(store)(size, address, value, order);
}

REWEAVE_LIBATOMIC(void, exchange, (std::size_t size, void* address, void* value, void* result, int order)) {
  const Code code = REWEAVE_CALLER;
  const auto action = [&]<class T>(T* typed) {
    put(result, update(Op::atomic_update, typed, order, code, [&](T /*old*/) { return get<T>(value); }));
  };
  if (!as_number(size, address, action)) REAL_LIBATOMIC(exchange)(size, address, value, result, order);
}

REWEAVE_LIBATOMIC(bool, compare_exchange,
                  (std::size_t size, void* address, void* expected, void* desired, int order,
                   int failure_order)) {
  const Code code = REWEAVE_CALLER;
  bool swapped = false;
  const auto action = [&]<class T>(T* typed) {
    T wanted = get<T>(expected);
    swapped = try_exchange(typed, &wanted, get<T>(desired), {order, failure_order}, code);
    if (!swapped) put(expected, wanted);
  };
  if (as_number(size, address, action)) return swapped;
  return REAL_LIBATOMIC(compare_exchange)(size, address, expected, desired, order, failure_order);
}

}  // namespace reweave::engine::memory

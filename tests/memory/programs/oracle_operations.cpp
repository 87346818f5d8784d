#include "oracle_operations.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace {

template <class T>
void access_as(char* bytes, bool writes) {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    T value;
  };
  auto* aligned = reinterpret_cast<volatile T*>(bytes);
  auto* unaligned = reinterpret_cast<volatile Unaligned*>(bytes);
  [[maybe_unused]] T value = 1;
  if (reinterpret_cast<std::uintptr_t>(bytes) % sizeof(T) == 0) {
    if (writes) *aligned = value;
    if (!writes) value = *aligned;
  } else {
    if (writes) unaligned->value = value;
    if (!writes) value = unaligned->value;
  }
}

/// The compiler takes an order that is not a constant for the strongest.
template <class Action>
auto with_order(int order, Action action) {
  if (order == __ATOMIC_RELAXED) return action.template operator()<__ATOMIC_RELAXED>();
  if (order == __ATOMIC_ACQUIRE) return action.template operator()<__ATOMIC_ACQUIRE>();
  if (order == __ATOMIC_RELEASE) return action.template operator()<__ATOMIC_RELEASE>();
  if (order == __ATOMIC_ACQ_REL) return action.template operator()<__ATOMIC_ACQ_REL>();
  return action.template operator()<__ATOMIC_SEQ_CST>();
}

}  // namespace

void access(char* bytes, std::size_t size, bool writes) {
  if (size == 1) return access_as<std::uint8_t>(bytes, writes);
  if (size == 2) return access_as<std::uint16_t>(bytes, writes);
  if (size == 4) return access_as<std::uint32_t>(bytes, writes);
  if (size == 8) return access_as<std::uint64_t>(bytes, writes);
  if (size == 16) return access_as<__uint128_t>(bytes, writes);
  std::array<char, 64> own{};
  std::memcpy(writes ? bytes : own.data(), writes ? own.data() : bytes, size);
}

void load(const int* word, int order) {
  if (order == __ATOMIC_RELAXED) __atomic_load_n(word, __ATOMIC_RELAXED);
  if (order == __ATOMIC_ACQUIRE) __atomic_load_n(word, __ATOMIC_ACQUIRE);
  if (order == __ATOMIC_SEQ_CST) __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

void store(int* word, int value, int order) {
  if (order == __ATOMIC_RELAXED) __atomic_store_n(word, value, __ATOMIC_RELAXED);
  if (order == __ATOMIC_RELEASE) __atomic_store_n(word, value, __ATOMIC_RELEASE);
  if (order == __ATOMIC_SEQ_CST) __atomic_store_n(word, value, __ATOMIC_SEQ_CST);
}

void add(int* word, int order) {
  with_order(order, [word]<int Order> { __atomic_fetch_add(word, 1, Order); });
}

bool swap_if(int* word, int expected, int desired, int order, int failure_order) {
  if (failure_order == __ATOMIC_ACQUIRE) {
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  }
  return with_order(order, [&]<int Order> {
    return __atomic_compare_exchange_n(word, &expected, desired, false, Order, __ATOMIC_RELAXED);
  });
}

void fence(int order) {
  with_order(order, []<int Order> { __atomic_thread_fence(Order); });
}

// Finds the engine's state for a primitive by its address in the program.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/core/state.h"

namespace reweave::engine {

/// Objects of two types may have one address, as a null one has for all that exist only once.
template <class T>
std::uint64_t object_key(const volatile void* address) {
  constexpr std::uint64_t kType = [](std::string_view name) {
    std::uint64_t hash = 0;
    for (const char letter : name) hash = fold(hash, static_cast<std::uint64_t>(letter));
    return hash;
  }(__PRETTY_FUNCTION__);
  return reinterpret_cast<std::uintptr_t>(address) ^ kType;
}

/// The T at an address, made on first use.
template <class T>
T& object_at(const volatile void* address) {
  Object*& object = this_process().objects[object_key<T>(address)];
  if (object == nullptr) [[unlikely]]
    object = &make_object<T>(address);
  return static_cast<T&>(*object);
}

/// Null if it has not been used.
template <class T>
T* find_object(const volatile void* address) {
  Object** object = this_process().objects.find(object_key<T>(address));
  return object != nullptr ? static_cast<T*>(*object) : nullptr;
}

/// After this, the address stands for a new object.
template <class T>
void forget_object(const volatile void* address) {
  if (Object** object = this_process().objects.find(object_key<T>(address))) *object = nullptr;
}

}  // namespace reweave::engine

// Finds the engine's state for a primitive by its address in the program.
#pragma once

#include <cstdint>
#include <string_view>

#include <algorithm>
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

/// Where the run keeps a T that all its processes have in common, or else null.
template <class T>
[[gnu::always_inline]] inline Object** run_wide_slot(const volatile void* address) {
  if (address == nullptr) return &this_run().objects[object_key<T>(nullptr)];
  if (this_process().shared_mappings.empty()) [[likely]]
    return nullptr;
  return find_shared_slot(address, object_key<T>(nullptr));
}

/// As object_at, but it is this process's own even in shared memory.
template <class T>
T& private_object_at(const volatile void* address) {
  Object*& object = this_process().objects[object_key<T>(address)];
  if (object == nullptr) [[unlikely]]
    object = &make_object<T>(address);
  return static_cast<T&>(*object);
}

/// The T at an address, made on first use.
template <class T>
T& object_at(const volatile void* address) {
  Object** const shared = run_wide_slot<T>(address);
  if (shared == nullptr) [[likely]]
    return private_object_at<T>(address);
  if (*shared == nullptr) *shared = &make_object<T>(address);
  return static_cast<T&>(**shared);
}

template <class T>
Object** find_slot_of(const volatile void* address) {
  if (address == nullptr) return this_run().objects.find(object_key<T>(nullptr));
  Object** const shared = run_wide_slot<T>(address);
  return shared != nullptr ? shared : this_process().objects.find(object_key<T>(address));
}

/// Null if it has not been used.
template <class T>
T* find_object(const volatile void* address) {
  Object** const object = find_slot_of<T>(address);
  return object != nullptr ? static_cast<T*>(*object) : nullptr;
}

/// After this, the address stands for a new object.
template <class T>
void forget_object(const volatile void* address) {
  if (Object** const object = find_slot_of<T>(address)) *object = nullptr;
}

/// Calls `action` with each T in the private memory of `process`, in the order of their IDs.
template <class T, class Action>
void for_each_object(const Process& process, Action action) {
  Vector<const T*> found;
  process.objects.for_each([&found](std::uint64_t key, const Object* object) {
    if (object != nullptr && key == object_key<T>(reinterpret_cast<const void*>(object->address)))
      found.push(static_cast<const T*>(object));
  });
  std::ranges::sort(found, {}, &T::id);
  for (const T* object : found) action(*object);
}

}  // namespace reweave::engine

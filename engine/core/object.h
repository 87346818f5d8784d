// What tasks operate on. Each primitive derives its state from Object; none outlives a run.
#pragma once

#include <cstdint>

#include "engine/core/arena.h"
#include "engine/protocol/ids.h"
#include "engine/protocol/operation.h"

namespace reweave::engine {

/// Where the race detector keeps what was released into something. See observer.h.
struct SyncClock {
  void* state = nullptr;
};

struct Object {
  ObjectId id{};
  ObjectKind kind{};
  std::uintptr_t address = 0;
  SyncClock order;
  /// For the strategy and the survey of pairs. Zero at first.
  void* history = nullptr;
};

/// Gives `object` the next ID, and lists it in the trace.
void enroll(Object& object, ObjectKind kind, std::uintptr_t address);

/// A new object of a type that has a `kKind`.
template <class T>
T& make_object(const volatile void* address) {
  T& object = make_for_run<T>();
  enroll(object, T::kKind, reinterpret_cast<std::uintptr_t>(address));
  return object;
}

/// This run's objects of type T, by address.
template <class T>
inline constinit RunMap<T*> objects_by_address;

/// The T at an address, made on first use.
template <class T>
T& object_at(const volatile void* address) {
  T*& object = objects_by_address<T>[reinterpret_cast<std::uintptr_t>(address)];
  if (object == nullptr) [[unlikely]]
    object = &make_object<T>(address);
  return *object;
}

/// After this, the address stands for a new object.
template <class T>
void forget_object(const volatile void* address) {
  if (T** object = objects_by_address<T>.find(reinterpret_cast<std::uintptr_t>(address))) *object = nullptr;
}

}  // namespace reweave::engine

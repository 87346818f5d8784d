// What tasks operate on. Each primitive derives its state from Object; none outlives a run.
#pragma once

#include <cstdint>

#include "engine/base/arena.h"
#include "engine/base/containers.h"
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
  std::uint8_t image = 0;  ///< Of the process that has it at `address`.
  std::uintptr_t address = 0;
  SyncClock order;
};

/// Gives `object` the next ID, and lists it in the trace.
void register_object(Object& object, ObjectKind kind, std::uintptr_t address);

/// A new object of a type that has a `kKind`.
template <class T>
T& make_object(const volatile void* address) {
  T& object = make_for_run<T>();
  register_object(object, T::kKind, reinterpret_cast<std::uintptr_t>(address));
  return object;
}

}  // namespace reweave::engine

// The effects of ThreadSanitizer's annotations. Outside the bubble they do nothing.
#pragma once

#include <cstdint>

#include "engine/memory/call_stack.h"

namespace reweave::engine::memory::annotation {

using Address = std::uintptr_t;

void acquire(Address address);
void release(Address address);
void lock(Address address, bool shared, CallFrame call);
void unlock(Address address, bool shared);

/// Adds to the counts of requests that the task's plain accesses, and its synchronisation, be ignored.
void ignore(int accesses, int order);

}  // namespace reweave::engine::memory::annotation

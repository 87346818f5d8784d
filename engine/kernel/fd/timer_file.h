// timerfd on the bubble's clock. An eventfd stands in for it, and is written when the timer fires.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

long make_timer_file(const Call& call);
long set_timer_file(const Call& call);
long get_timer_file(const Call& call);

/// Call after a read has succeeded. Writes the number of expirations to `buffer`.
void count_expirations(Description& description, void* buffer);

}  // namespace reweave::engine

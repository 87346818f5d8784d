#include "engine/platform/debugger.h"

namespace reweave::engine {

extern "C" {
constinit Probe reweave_probe;

// The empty assembly keeps the compiler from removing the call, or moving a store past it.
[[gnu::noinline]] void reweave_probe_stop() { asm volatile("" : : : "memory"); }
}

}  // namespace reweave::engine

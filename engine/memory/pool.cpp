#include "engine/memory/pool.h"

#include "engine/memory/state.h"

namespace reweave::engine::memory {

Pool& pool() { return detector_state().pool; }

}  // namespace reweave::engine::memory

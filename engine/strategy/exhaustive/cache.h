// The parts of an exhaustive search that are too large to build afresh for each run.
#pragma once

#include "engine/platform/process_memory.h"
#include "engine/strategy/exhaustive/idlers.h"
#include "engine/strategy/exhaustive/livelocks.h"
#include "engine/strategy/exhaustive/tracker.h"

namespace reweave::engine {

/// Only memory is kept from run to run: a run calls `begin` on each part before it uses it.
struct SearchCache {
  exhaustive::Path path;
  exhaustive::History history;
  exhaustive::Tracker tracker;
  exhaustive::LoopFinder loops;
  exhaustive::Idlers idlers;
  exhaustive::LivelockFinder livelocks;
  Lazy<MappingList, Lifetime::worker> mappings;
};

}  // namespace reweave::engine

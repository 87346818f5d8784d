// The parts of an exhaustive search that are too large to build afresh for each run.
#pragma once

#include "engine/strategy/exhaustive/idlers.h"
#include "engine/strategy/exhaustive/livelocks.h"
#include "engine/strategy/exhaustive/tracker.h"

namespace reweave::engine::exhaustive {

/// Only memory is kept from run to run: a run calls `begin` on each part before it uses it.
struct Cache {
  Path path;
  History history;
  Tracker tracker;
  LoopFinder loops;
  Idlers idlers;
  LivelockFinder livelocks;
};

}  // namespace reweave::engine::exhaustive

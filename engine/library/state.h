// What the library keeps for one run.
#pragma once

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "reweave/detail/abi.h"

namespace reweave::engine {

struct Cleanup {
  reweave_job* job;
  Cleanup* next;
};

struct LibraryState {
  Cleanup* cleanups = nullptr;
  reweave_job* context = nullptr;  ///< Cancels the body's context.
  SyncClock order;                 ///< Orders the body's end after whoever set those two.
  bool has_returned = false;
  bool has_run_cleanups = false;

  /// Tasks that wait for a callback's time. They are woken, and end, when the body returns.
  TaskQueue sleepers;
  bool is_dropping_callbacks = false;
};

/// Only for a task.
inline LibraryState& library() { return *this_run().library; }

}  // namespace reweave::engine

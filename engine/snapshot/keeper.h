// The keeper: a fork of the worker, made at the snapshot, which sleeps and so keeps its memory as it was.
//
// It hands the worker the pages that it has to put back, and forks new workers for the lane. It and those
// workers are the lane's children, so the program never sees a child that it did not start.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>

#include "engine/platform/checkpoint.h"

namespace reweave::engine::snapshot {

using Page = std::array<std::uint64_t, kPageSize / sizeof(std::uint64_t)>;

inline constexpr std::size_t kPagesPerRequest = 256;

struct KeptPages {
  std::array<Page, kPagesPerRequest> pages;  ///< Unset where `is_zero`.
  std::array<bool, kPagesPerRequest> is_zero;
};

/// For a worker, on a stack outside the snapshot. Returns false if the system refuses. The keeper first
/// closes `unwanted`. Each worker that it forks begins with `in_new_worker`, which does not return.
bool start_keeper(int unwanted, void (*in_new_worker)());

/// At most kPagesPerRequest. Null if the keeper has gone.
const KeptPages* fetch_pages(std::span<const std::uintptr_t> addresses);

/// 0 if there is none.
pid_t keeper_process();

/// For a lane. Returns the new worker, or 0 if the keeper has gone or the system refuses.
pid_t fork_from_keeper();

/// For a lane. Ends the keeper, if there is one.
void end_keeper();

}  // namespace reweave::engine::snapshot

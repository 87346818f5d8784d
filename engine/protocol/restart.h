// How a run comes by its first state. engine/snapshot/snapshot.h explains snapshots.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/protocol/outcome.h"

namespace reweave {

/// The traits of a run after which a set-up may go otherwise than it did for the snapshot.
inline constexpr std::uint32_t kTouchesOutside = trait::kChangedFiles | trait::kHeardOutside;

/// A set-up that writes this many pages costs about as much as taking a snapshot after it.
inline constexpr std::uint64_t kPagesOfLargeSetup = 1024;

enum class RunStart : std::uint8_t {
  fresh,     ///< A new worker ran the program from its beginning.
  forked,    ///< A new worker was forked from a snapshot.
  restored,  ///< The worker of the last run was put back to a snapshot.
  shared,    ///< A body ran on the statics that the last run had left.
};

/// Why a worker could not be restored after a run that passed.
enum class ForkReason : std::uint8_t {
  none,
  system_call,  ///< It made one whose effect cannot be undone.
  child_process,
  outside_thread,
  outside_world,  ///< It changed files outside its own folder, or heard from another process.
  set_up,         ///< A body's set-up left descriptors, files, children or shared memory.
  size,           ///< Restoring would cost more than forking.
  sanitizer,
  mismatch,     ///< A run did not repeat in a fresh process.
  unsupported,  ///< The kernel cannot trap system calls, or does not say which pages were written.
};

inline constexpr std::array kForkReasonNames =
    std::to_array<std::string_view>({"", "system-call", "child-process", "outside-thread", "outside-world",
                                     "set-up", "size", "sanitizer", "mismatch", "unsupported"});

struct ForkCause {
  ForkReason reason = ForkReason::none;
  std::uint16_t call = 0;  ///< The number of the system call, if that is the reason.

  explicit operator bool() const { return reason != ForkReason::none; }
};

}  // namespace reweave

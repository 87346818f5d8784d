// Snapshots: making the next run from an earlier state of the worker, without a fork.
//
// Taking one forks the keeper (keeper.h). From then on every real system call is checked against an
// allow-list (effects.h), and what it changes is noted. A restore undoes those changes (address_space.h,
// open_files.h), copies back the pages that have been written (hot_set.h), and jumps to where the snapshot
// was taken. After a call that is not on the list the worker is not restored, but the keeper can still fork a
// new one.
//
// The snapshot covers the engine's memory too, the Worker included. Only the lane and area.h are left alone.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/protocol/restart.h"

namespace reweave::engine::snapshot {

/// For a new lane. Returns false if the system refuses.
bool map_areas();

struct Hooks {
  /// Called before the first system call that a snapshot could not follow, since every run would share what
  /// it makes: a pipe, a file or a socket, for example. It may take one.
  void (*before_sharing)() = nullptr;
  /// Called when the worker is about to exit with status 0. It may restore.
  void (*before_exit)() = nullptr;
  /// The worker's memory may be half restored, so this must exit.
  void (*after_failed_restore)(ForkReason reason) = nullptr;
};

/// Begins to watch a set-up, for a snapshot later on.
void watch_set_up(const Hooks& hooks);

bool is_watching_set_up();

/// Returns RunStart::fresh once it has been taken, and nothing if it cannot be. Then it returns again for
/// each run from the snapshot, and says how that came about. Call it only while there is one real thread.
std::optional<RunStart> take(const Hooks& hooks);

/// Whether a fork of the snapshot would be as good as this worker. It is not if the set-up has learned the
/// process's ID.
bool can_fork();

bool is_taken();

/// What the runs since the last restore have done that rules out another. Ask after each.
ForkCause obstacle();

/// Closes what those runs have left open, as an exit would.
void release_descriptors();

/// Goes back to where take() returns.
[[noreturn]] void restore();

/// A hash of what a fork shares with its parent: descriptors and shared mappings.
std::uint64_t hash_shared_state();

/// How many pages the process has written since it was forked. 0 if the kernel does not say.
std::uint64_t count_written_pages();

}  // namespace reweave::engine::snapshot

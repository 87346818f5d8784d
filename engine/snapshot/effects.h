// The allow-list: what each system call does to the worker, as far as a snapshot is concerned.
//
// These are the calls that reach the real kernel, the engine's own among them. What the engine only
// simulates lies in memory, and is restored with it.
#pragma once

#include <cstdint>

#include "engine/platform/trap_selector.h"

namespace reweave::engine::snapshot {

enum class Effect : std::uint8_t {
  none,
  reveals_process_id,
  changes_memory,  ///< It maps, unmaps, protects or discards.
  changes_action,  ///< Of the signal in its first argument.
  changes_umask,
  changes_directory,
  changes_process,  ///< In a way that a fork inherits, and that may not be undone, as with its limits.
  opens_to_read,
  opens_to_write,
  makes_descriptor,
  reads_descriptor,  ///< It changes no more than the offset of the descriptor in its first argument.
  writes_descriptor,
  changes_descriptor,  ///< It changes what the process itself has of that descriptor: its flag or its locks.
  closes_descriptor,
  replaces_descriptor,  ///< The one in its second argument.
  changes_files,
  /// It acts on open files or on other processes, where a new worker would undo no more than closing does.
  reaches_out,
  exits,
  irreversible,  ///< Any call that is not listed.
};

Effect effect_of(long number, const SystemCallWords& words);

}  // namespace reweave::engine::snapshot

// The worker's mappings at the snapshot, and undoing what a run does to them.
//
// Before a run unmaps or discards memory of the snapshot's, its pages are moved aside, which copies nothing.
// The call then goes ahead. So the run faults, and is given addresses, exactly as in a fresh worker.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/base/address_range.h"
#include "engine/platform/trap_selector.h"

namespace reweave::engine::snapshot {

/// Returns false if the mappings cannot be listed.
bool note_address_space();

/// A hash of the writable mappings that a fork would share.
std::uint64_t hash_shared_mappings();

/// For a call with Effect::changes_memory. Returns false if it could not be undone.
bool prepare_memory_call(long number, const SystemCallWords& words);

/// The same, once the call has been made.
bool note_memory_call(long number, const SystemCallWords& words, long result);

/// Returns how many page faults the run has surely had in the memory that this takes away, or nothing if the
/// system refuses. The caller must be on a stack outside the snapshot.
std::optional<long> undo_memory_calls();

/// Where the snapshot's memory may have been written. Nothing if the mappings differ from the snapshot's.
std::optional<std::span<const AddressRange>> writable_memory();

/// Of the snapshot.
std::size_t resident_pages();

}  // namespace reweave::engine::snapshot

// Decides what a race means for the run, and writes the notes that explain races and uses of freed memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/memory/shadow.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

enum class Conflict : std::uint8_t { access, free };

/// Ends the run, unless races are allowed or this one is suppressed.
[[gnu::cold]] void report_race(TaskState& self, std::uintptr_t address, Record now, Record earlier,
                               Conflict conflict_kind);

[[noreturn]] void report_use_after_free(const TaskState& self, std::uintptr_t address, Record use);
[[noreturn]] void report_double_free(const TaskState& self, std::uintptr_t address, OriginId origin);

/// The program says that races on these bytes are intended. May be called outside the bubble.
void declare_benign(std::uintptr_t address, std::size_t size);

}  // namespace reweave::engine::memory

// Writes the present run's trace into the lane.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/core/arena.h"
#include "engine/core/task.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {

/// Mapped only in a process that serves a supervisor.
inline Lane& lane() { return *reinterpret_cast<Lane*>(kLaneAddress); }

inline const Settings& settings() { return lane().order.settings; }

inline void add_trait(std::uint32_t bit) { lane().outcome.traits |= bit; }

/// The scheduler checks now and then that there is plenty of room.
[[gnu::always_inline]] inline void record(const Event& event) {
  auto& events = lane().events;
  events.size =
      static_cast<std::uint64_t>(encode(event, events.items.data() + events.size) - events.items.data());
}

inline void add_to_hash(std::uint64_t value) {
  lane().outcome.trace_hash = fold(lane().outcome.trace_hash, value);
}

inline constinit RunMap<SiteId> site_ids;

SiteId add_site(const Operation& operation, std::uint64_t key);

[[gnu::always_inline]] inline SiteId site_of(const Operation& operation) {
  const std::uint64_t key = (reinterpret_cast<std::uint64_t>(operation.code) << 8) | raw(operation.op);
  const SiteId* site = site_ids.find(key);
  return site != nullptr ? *site : add_site(operation, key);
}

/// Records an event about `task`'s pending operation.
[[gnu::always_inline]] inline void record_operation(EventKind kind, std::uint8_t flags, const Task& task) {
  if (task.stack != StackId::none) [[unlikely]] {
    record({.kind = EventKind::stack, .task = task.id, .value = raw(task.stack)});
  }
  const Object* object = task.pending.object;
  record({kind, flags, task.id, raw(site_of(task.pending)), object != nullptr ? raw(object->id) : 0});
}

/// Lists a stack of code addresses, innermost first. Gives StackId::none when the table is full.
StackId add_stack(std::span<const std::uint64_t> frames);

/// Lists the caller's stack. It takes microseconds.
StackId capture_stack();

struct NoteDetails {
  TaskId task = TaskId::none;
  ObjectId object{};
  StackId stack{};
  std::uintptr_t address = 0;
};

void add_note(NoteKind kind, std::string_view text, const NoteDetails& details = {});

/// Lists this process's executable and libraries, unless they are listed already.
void list_modules();

/// Empties the trace and the outcome.
void reset_log();

}  // namespace reweave::engine

// Writes the present run's trace into the lane.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/base/arena.h"
#include "engine/base/message.h"
#include "engine/core/state.h"
#include "engine/core/task.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {

/// Mapped only in a process that serves a supervisor.
inline Lane& lane() { return *reinterpret_cast<Lane*>(kLaneAddress); }

inline const Settings& settings() { return lane().order.settings; }

inline void add_trait(std::uint32_t bit) { lane().outcome.traits |= bit; }

/// Notes that this kind could make a difference to the run here, and says whether it is turned on.
inline bool varies(Variation variation) {
  lane().outcome.met.add(variation);
  lane().tally.met.add(variation);
  return !settings().without.has(variation);
}

inline void note_unmodelled(Unmodelled kind) { lane().tally.unmodelled |= bit_of(kind); }

/// See Order::may_be_preparation.
inline bool is_preparation() {
  return lane().order.may_be_preparation && !lane().outcome.has(trait::kStartedThread);
}

/// The scheduler checks now and then that there is plenty of room. Where `wanted` is hard to predict, writing
/// the event anyway is quicker than a branch.
[[gnu::always_inline]] inline void record(const Event& event, bool wanted = true) {
  auto& events = lane().events;
  std::uint8_t* const begin = events.items.data() + events.size;
  events.size +=
      static_cast<std::uint64_t>(encode(event, begin) - begin) * static_cast<std::uint64_t>(wanted);
}

inline void add_to_hash(std::uint64_t value) {
  lane().outcome.trace_hash = fold(lane().outcome.trace_hash, value);
}

/// An address of this process, as a trace has it.
inline std::uint64_t tagged(std::uint64_t address) { return in_image(address, this_process().image); }

SiteId add_site(Op op, Code code, std::uint64_t key);

[[gnu::always_inline]] inline SiteId site_of(const Operation& operation, std::uint8_t image) {
  const std::uint64_t key = (reinterpret_cast<std::uint64_t>(operation.code) << 8) | raw(operation.op) |
                            std::uint64_t{image} << (kImageShift + 8);
  const SiteId* site = this_run().site_ids.find(key);
  return site != nullptr ? *site : add_site(operation.op, operation.code, key);
}

/// Sets `task`'s pending operation, and works out once what its events will say of it.
[[gnu::always_inline]] inline void label_pending(Task& task, const Operation& operation) {
  task.pending.op = operation.op;
  task.pending.object = operation.object;
  task.pending.code = operation.code;
  const std::uint32_t object = operation.object != nullptr ? raw(operation.object->id) : 0;
  task.site = site_of(operation, task.image);
  task.short_label = short_form(raw(task.id), raw(task.site), object);
}

/// As record_operation, but it looks at `task.stack` and takes numbers of any size.
void record_long_operation(EventKind kind, std::uint8_t flags, const Task& task);

/// Records an event about `task`'s pending operation.
[[gnu::always_inline]] inline void record_operation(EventKind kind, std::uint8_t flags, const Task& task,
                                                    bool wanted = true) {
  if (task.short_label == 0) [[unlikely]] {
    if (wanted) record_long_operation(kind, flags, task);
    return;
  }
  auto& events = lane().events;
  const std::uint64_t size = events.size;
  const std::uint32_t word = task.short_label | tag_of(kind, flags);
  std::memcpy(events.items.data() + size, &word, sizeof word);
  events.size = size + sizeof word * static_cast<std::uint64_t>(wanted);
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

void add_note(NoteKind kind, const Message& message, const NoteDetails& details = {});
/// For text of the program's own, such as the name of a task.
void add_note(NoteKind kind, std::string_view text, const NoteDetails& details = {});

/// Lists this process's executable and libraries, unless they are listed already.
void list_modules();

/// Tells this process's executable and libraries, at their addresses, from any others.
std::uint64_t hash_of_modules();

/// Empties the trace and the outcome.
void reset_log();

/// Calls `visit` with each table and value of the lane that a run writes for itself alone. A snapshot in the
/// middle of a run keeps them, so all that reset_log empties must be listed.
template <class Visit>
void for_each_log_part(Visit visit) {
  Lane& shared = lane();
  const auto visit_all = [&](auto&... parts) { (visit(parts), ...); };
  visit_all(shared.outcome, shared.choices, shared.input.read, shared.directives_followed, shared.has_notes);
  visit_all(shared.child_modules, shared.setup_steps, shared.clock_readings);
  visit_all(shared.sites, shared.objects, shared.events, shared.stacks, shared.frames, shared.notes,
            shared.text);
}

}  // namespace reweave::engine

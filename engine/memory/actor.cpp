#include "engine/memory/actor.h"

#include "engine/base/containers.h"
#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"

namespace reweave::engine::memory {
namespace {

/// Bounds the cost of a clock. Further tasks share slots, which can hide a race but cannot invent one.
constexpr Slot kMaxSlots = 1024;

/// The last block would hold the epoch that marks a special word in the shadow.
constexpr std::uint32_t kMaxBlocks = ~Epoch{0} / kEpochsPerBlock;

struct FreeSlot {
  Slot slot;
  Epoch last_released;
};

struct State {
  Slot slots = 0;
  std::uint32_t shared = 0;
  VectorClock finished;  ///< The last epochs of the tasks that have ended.
};
constinit State state;
constinit LastingVector<FreeSlot> free_slots;

void take_block(Actor& actor) {
  if (epoch_owners.size() == kMaxBlocks) refuse(Topic::too_many_epochs);
  actor.epoch = epoch_owners.size() * kEpochsPerBlock;
  epoch_owners.push({actor.slot, actor.task->id});
}

/// If all that a slot's last task did comes before the new task, the two can count as one without loss.
Slot find_slot(const VectorClock& known) {
  for (std::uint32_t index = free_slots.size(); index-- != 0;) {
    const FreeSlot vacancy = free_slots[index];
    if (known[vacancy.slot] < vacancy.last_released) continue;
    free_slots[index] = free_slots.back();
    free_slots.pop();
    return vacancy.slot;
  }
  if (state.slots < kMaxSlots) return state.slots++;
  if (state.shared == 0) {
    add_note(NoteKind::remark, Message(Topic::too_many_unordered_tasks, kMaxSlots));
  }
  free_slots.clear();
  return 1 + state.shared++ % (kMaxSlots - 1);
}

}  // namespace

void Actor::tick() {
  if (++epoch % kEpochsPerBlock == 0) [[unlikely]]
    take_block(*this);
  clock.raise(slot, epoch);
}

void Actor::acquire_everything() {
  clock.join(state.finished);
  for (const Task* other : bubble().tasks) {
    if (other == nullptr || other == task || other->memory_state == nullptr) continue;
    Actor& actor = actor_of(*other);
    clock.raise(actor.slot, actor.epoch);
    actor.tick();
  }
}

void add_actor(Task& task, Actor* parent) {
  Actor& actor = *new (pool.take<Actor>()) Actor;
  task.memory_state = &actor;
  actor.task = &task;
  if (parent != nullptr) {
    actor.clock.join(parent->clock);
    parent->tick();
  }
  actor.slot = find_slot(actor.clock);
  take_block(actor);
  actor.clock.raise(actor.slot, actor.epoch);
}

void remove_actor(Task& task) {
  Actor& actor = actor_of(task);
  task.memory_state = nullptr;
  // It made no access in its present epoch. If that opened a block, the epoch before is another task's, but
  // still bounds this one's.
  state.finished.raise(actor.slot, actor.epoch);
  if (state.shared == 0) free_slots.push({actor.slot, actor.epoch - 1});
  actor.clock.clear();
  actor.fenced.clear();
  actor.relaxed_reads.clear();
  actor.relayed.clear();
  actor.calls.dispose();
  pool.give_back(&actor);
}

void reset_actors() {
  state = {};
  free_slots.clear();
  epoch_owners.clear();
  epoch_owners.push({});
}

}  // namespace reweave::engine::memory

#include "engine/memory/task_state.h"

#include "engine/base/containers.h"
#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/memory/hookless_order.h"

namespace reweave::engine::memory {
namespace {

/// Bounds the cost of a clock. Further tasks share slots, which can hide a race but cannot invent one.
constexpr Slot kMaxSlots = 1024;

/// The last block would hold the epoch that marks a special word in the shadow.
constexpr std::uint32_t kMaxBlocks = ~Epoch{0} / kEpochsPerBlock;

}  // namespace

struct SlotTable {
  struct FreeSlot {
    Slot slot;
    Epoch last_released;
  };

  Slot used = kFirstTaskSlot;
  std::uint32_t shared = 0;  ///< How many tasks have had to share a slot.
  Vector<FreeSlot> free;
  VectorClock finished;  ///< The last epochs of the tasks that have ended.
};

namespace {

SlotTable& slot_table() { return *detector_state().slots; }

void take_block(TaskState& self) {
  Vector<EpochOwner>& epoch_owners = detector_state().epoch_owners;
  if (epoch_owners.size() == kMaxBlocks) refuse(Topic::too_many_epochs);
  self.epoch = epoch_owners.size() * kEpochsPerBlock;
  epoch_owners.push({self.slot, self.task->id});
}

void begin_epoch(TaskState& self) {
  self.clock.raise(self.slot, self.epoch);
  if (detector_state().awaits_deciding) [[unlikely]]
    start_deciding_if_in_doubt(self.epoch);
}

/// If all that a slot's last task did comes before the new task, the two can count as one without loss.
Slot find_slot(const VectorClock& known) {
  SlotTable& slots = slot_table();
  for (std::uint32_t index = slots.free.size(); index-- != 0;) {
    const auto vacancy = slots.free[index];
    if (known[vacancy.slot] < vacancy.last_released) continue;
    slots.free[index] = slots.free.back();
    slots.free.pop();
    return vacancy.slot;
  }
  if (slots.used < kFirstTaskSlot + kMaxSlots) return slots.used++;
  if (slots.shared == 0) {
    add_note(NoteKind::remark, Message(Topic::too_many_unordered_tasks, kMaxSlots));
  }
  slots.free.clear();
  return kFirstTaskSlot + 1 + slots.shared++ % (kMaxSlots - 1);
}

}  // namespace

void TaskState::tick() {
  if (++epoch % kEpochsPerBlock == 0) [[unlikely]]
    take_block(*this);
  begin_epoch(*this);
}

void TaskState::acquire_everything() {
  see_all_stores();
  clock.join(slot_table().finished);
  for (const Task* other : bubble().tasks) {
    if (other == nullptr || other == task || other->memory_state == nullptr) continue;
    TaskState& theirs = state_of(*other);
    clock.raise(theirs.slot, theirs.epoch);
    theirs.tick();
  }
}

void add_task_state(Task& task, TaskState* parent) {
  TaskState& self = *new (pool().take<TaskState>()) TaskState;
  task.memory_state = &self;
  self.task = &task;
  if (parent != nullptr) {
    self.clock.join(parent->clock);
    parent->tick();
  }
  self.slot = find_slot(self.clock);
  take_block(self);
  begin_epoch(self);
}

void remove_task_state(Task& task) {
  TaskState& self = state_of(task);
  task.memory_state = nullptr;
  // It made no access in its present epoch. If that opened a block, the epoch before is another task's, but
  // still bounds this one's.
  SlotTable& slots = slot_table();
  slots.finished.raise(self.slot, self.epoch);
  if (slots.shared == 0) slots.free.push({self.slot, self.epoch - 1});
  self.clock.clear();
  self.fenced.clear();
  self.relaxed_reads.clear();
  self.release_reads.clear();
  self.calls.dispose();
  pool().give_back(&self);
}

}  // namespace reweave::engine::memory

#include "engine/memory/location.h"

#include "engine/base/containers.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/memory/weak_memory.h"
#include "engine/protocol/hash.h"

namespace reweave::engine::memory {

/// Kept apart from the pool, since a strategy may still point to a location that has been dropped.
struct Locations {
  Location* first_free = nullptr;
};

namespace {

Locations& locations() { return *(*this_process().detected_memory).locations; }

Location& find_or_add(std::uintptr_t address, Record bytes, bool is_annotated) {
  Cell& cell = cell_at(address);
  Overflow* existing = cell.overflow();
  Overflow& overflow = existing != nullptr ? *existing : cell.make_overflow();
  for (Location* known = overflow.locations; known != nullptr; known = known->next) {
    if (known->bytes == bytes && known->is_annotated == is_annotated) return *known;
  }
  Location*& first_free = locations().first_free;
  if (first_free == nullptr) first_free = &make_for_run<Location>();
  Location& made = *new (std::exchange(first_free, first_free->next)) Location;
  made.address = address;
  made.bytes = bytes;
  made.is_annotated = is_annotated;
  made.next = std::exchange(overflow.locations, &made);
  return made;
}

}  // namespace

Location& as_object(Location& location) {
  if (location.id == ObjectId::none) register_object(location, ObjectKind::memory, location.address);
  return location;
}

void declare_overlaps(Task& task, const MemoryStep& step, const Location* own) {
  const std::uintptr_t end = step.address + step.size;
  constexpr std::size_t kMostDeclaredBytes = 64;
  if (step.size > kMostDeclaredBytes) return add_trait(trait::kUnmodelledOrder);
  for (std::uintptr_t at = step.address; at < end; at = (at | (kGranule - 1)) + 1) {
    if (peek_cell(at).is_freed()) return;
    for_each_overlap(location_at(at, end - at), [&](Location& other) {
      if (&other != own && !other.is_annotated) record_also(task, as_object(other), access_of(step.op));
    });
  }
}

Location& location_at(std::uintptr_t address, std::size_t size) {
  return find_or_add(address, bytes_at(address, std::min(size, kGranule - address % kGranule)), false);
}

Location* annotated_location(std::uintptr_t address) {
  return peek_cell(address).is_freed() ? nullptr : &find_or_add(address, bytes_at(address, 1), true);
}

bool step_on_memory(TaskState& self, const MemoryStep& step) {
  Task& task = *self.task;
  const bool is_annotation = step.op == Op::annotation;
  Location& location =
      as_object(is_annotation ? *annotated_location(step.address) : location_at(step.address, step.size));
  const Operation operation{step.op, &location, step.code};
  const std::uint64_t accesses = self.access_sum - std::exchange(self.access_sum_at_step, self.access_sum);
  const std::uint64_t last_step = task.last_step;
  ++location.pending_steps;
  if (step.is_idle) {
    const std::uint64_t place = hash_words(reinterpret_cast<std::uintptr_t>(step.code), step.address);
    self.loops.before_idle(task, operation, fold(fold(place, step.seen), accesses));
  } else {
    self.loops.before_change(task, operation);
  }
  --location.pending_steps;
  if (task.last_step == last_step) return false;
  if (is_annotation) return true;
  const Overflow* overflow = peek_cell(step.address).overflow();
  const bool is_alone = overflow != nullptr && overflow->locations == &location && location.next == nullptr;
  if (!is_alone || step.address % kGranule + step.size > kGranule) declare_overlaps(task, step, &location);
  return true;
}

void drop_locations(Location* first) {
  while (first != nullptr) {
    Location& location = *std::exchange(first, first->next);
    location.has_value = false;
    forget_older_stores(location);
    location.latest.released.clear();
    location.read_released.clear();
    if (location.pending_steps == 0) location.next = std::exchange(locations().first_free, &location);
  }
}

}  // namespace reweave::engine::memory

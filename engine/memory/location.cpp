#include "engine/memory/location.h"

#include "engine/core/log.h"
#include "engine/core/scheduler.h"

namespace reweave::engine::memory {
namespace {

/// Kept apart from the pool, since a strategy may still point to a location that has been dropped.
constinit Location* spares = nullptr;

Location& find_or_add(std::uintptr_t address, Record bytes, bool is_annotated) {
  Cell& cell = cell_at(address);
  Annex* existing = cell.annex();
  Annex& annex = existing != nullptr ? *existing : cell.make_annex();
  for (Location* known = annex.locations; known != nullptr; known = known->next) {
    if (known->bytes == bytes && known->is_annotated == is_annotated) return *known;
  }
  Location& made =
      spares != nullptr ? *new (std::exchange(spares, spares->next)) Location : make_for_run<Location>();
  made.address = address;
  made.bytes = bytes;
  made.is_annotated = is_annotated;
  made.next = std::exchange(annex.locations, &made);
  return made;
}

Location& as_object(Location& location) {
  if (location.id == ObjectId::none) enroll(location, ObjectKind::memory, location.address);
  return location;
}

}  // namespace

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

bool step_on_memory(Actor& actor, const MemoryStep& step) {
  Task& task = *actor.task;
  Location& location = as_object(location_at(step.address, step.size));
  const Operation operation{step.op, &location, step.code};
  const std::uint64_t lap = actor.trail - std::exchange(actor.trail_at_step, actor.trail);
  const std::uint64_t last_step = task.last_step;
  ++location.pins;
  if (step.is_idle) {
    const std::uint64_t place = fold(reinterpret_cast<std::uintptr_t>(step.code), step.address);
    actor.loops.before_idle(task, operation, fold(fold(place, step.seen), lap));
  } else {
    actor.loops.before_change(task, operation);
  }
  --location.pins;
  if (task.last_step == last_step) return false;
  const Annex* annex = peek_cell(step.address).annex();
  const bool is_alone = annex != nullptr && annex->locations == &location && location.next == nullptr;
  if (!is_alone || step.address % kGranule + step.size > kGranule) declare_overlaps(task, step, &location);
  return true;
}

void drop_locations(Location* first) {
  while (first != nullptr) {
    Location& location = *std::exchange(first, first->next);
    location.released.clear();
    location.read_released.clear();
    if (location.pins == 0) location.next = std::exchange(spares, &location);
  }
}

void reset_locations() { spares = nullptr; }

}  // namespace reweave::engine::memory

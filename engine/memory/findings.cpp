#include "engine/memory/findings.h"

#include <dlfcn.h>

#include <bit>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/memory/globals.h"
#include "engine/memory/heap.h"
#include "engine/memory/hookless_order.h"
#include "engine/memory/race_facts.h"
#include "engine/platform/fiber.h"

// A program may define these for ThreadSanitizer. That the engine refers to them makes the linker export
// them.
extern "C" {
[[gnu::weak]] const char* __tsan_default_suppressions();
[[gnu::weak]] const char* __tsan_default_options();
}

namespace reweave::engine::memory {
namespace {

/// A run reports at most this many races that do not end it. Later runs report the rest.
constexpr std::uint32_t kMaxRacesPerRun = 64;

}  // namespace

/// What this run has made of the races between two origins.
struct OriginPair {
  bool is_known = false;
  bool is_suppressed = false;
  bool is_reported = false;
};

struct Findings {
  Map<Record> benign_bytes;  ///< By granule: the bytes whose races this run has declared benign.
  Map<OriginPair> pairs;
  Map<bool> pairs_noted;  ///< By the word of RaceFact::reported.
  std::uint32_t races_noted = 0;
};

namespace {

Findings& findings() { return *detector_state().findings; }

std::uintptr_t code_of(OriginId origin) {
  return reinterpret_cast<std::uintptr_t>(origin_at(origin).code) - 1;
}

bool is_benign(std::uintptr_t address) {
  const Record* bytes = findings().benign_bytes.find(address / kGranule);
  if (bytes != nullptr && (*bytes & bytes_at(address, 1)) != 0) return true;
  const auto count = std::min<std::size_t>(lasting_benign.added, lasting_benign.ranges.size());
  return std::ranges::any_of(std::span(lasting_benign.ranges).first(count),
                             [address](const AddressRange& range) { return range.has(address); });
}

bool is_suppressed(OriginId origin) {
  for (; origin != OriginId::none; origin = origin_at(origin).caller) {
    if (is_learned(word_for(RaceFact::suppressed, code_of(origin)))) return true;
  }
  return false;
}

std::string_view name_of_kind(Record record) {
  if ((record & kPlain) != 0) return (record & kWrites) != 0 ? "write" : "read";
  return (record & kWrites) != 0 ? "atomic write" : "atomic read";
}

void note_locks(TaskId task, OriginId origin) {
  for (HeldLockId held = origin_at(origin).held_locks; held != HeldLockId::none;
       held = held_lock_at(held).earlier) {
    const HeldLock& entry = held_lock_at(held);
    add_note(NoteKind::related, entry.shared ? Topic::held_read_lock : Topic::held_lock,
             {.task = task, .stack = stack_of(entry.taken), .address = entry.lock});
  }
}

bool holds_no_lock(OriginId origin) {
  return lane().order.detailed && origin_at(origin).held_locks == HeldLockId::none;
}

void note_allocation(std::uintptr_t address) {
  const std::optional<Block> block = block_at(address);
  if (!block) return;
  add_note(NoteKind::related, Message(Topic::allocated_block, block->size, address - block->begin),
           {.task = block->task, .stack = stack_of(block->origin)});
}

void note_owner(std::uintptr_t address) {
  for (const Task* task : bubble().tasks) {
    if (task == nullptr || !is_local(*task) || address >= task->fiber->stack_high + kPage) continue;
    // The root of a whole program is on the process's own stack, which lies above every other mapping.
    const bool is_host = task->fiber->stack_low == 0;
    if (address >= (is_host ? task->fiber->stack_high - default_stack_bytes() : task->fiber->stack_low)) {
      return add_note(NoteKind::related, Topic::variable_on_stack, {.task = task->id});
    }
  }
  note_allocation(address);
}

/// Only the supervisor knows the names that suppressions match.
void note_built_in(NoteKind kind, const char* (*function)()) {
  const Uncontrolled uncontrolled;
  if (const char* text = function != nullptr ? function() : nullptr) add_note(kind, std::string_view(text));
}

void note_race(NoteKind kind, const TaskState& self, std::uintptr_t address, Record now, Record earlier,
               Conflict conflict_kind) {
  if (findings().races_noted <= 1) {
    note_built_in(NoteKind::default_suppressions, __tsan_default_suppressions);
    note_built_in(NoteKind::default_options, __tsan_default_options);
  }
  const TaskId other = owner_of(epoch_of(earlier)).task;
  add_note(kind,
           Message(holds_no_lock(origin_of(now)) ? Topic::unlocked_race : Topic::race,
                   conflict_kind == Conflict::free ? "free" : name_of_kind(now)),
           {.task = self.task->id, .stack = stack_of(origin_of(now)), .address = address});
  add_note(NoteKind::related,
           Message(holds_no_lock(origin_of(earlier)) ? Topic::earlier_unlocked_access : Topic::earlier_access,
                   name_of_kind(earlier)),
           {.task = other, .stack = stack_of(origin_of(earlier))});
  note_locks(self.task->id, origin_of(now));
  note_locks(other, origin_of(earlier));
  note_owner(address);
}

/// A retry loop often follows the pointer that a failed compare-exchange has returned to an atomic of that
/// node, though the failure had relaxed order. C++ calls that a race with the node's constructor, but
/// processors order an access after the load that gave its address. So it is excused if the pointer is into
/// the very block that holds the atomic, and came from a release that followed the earlier access.
bool follows_pointer(const TaskState& self, std::uintptr_t address, Record now, Record earlier) {
  const std::uintptr_t pointer = self.pointer_from_failed_exchange;
  if ((now & kPlain) != 0 || pointer == 0 || !self.has_read_from(epoch_of(earlier))) return false;
  const std::uint64_t fact = plain_fact(RaceFact::follows_pointers, 0);
  if (!is_learned(fact) && !detector_state().is_deciding) return false;
  const std::optional<Block> block = block_at(address);
  if (!block || pointer - block->begin >= block->size) return false;
  publish_fact(fact);
  return true;
}

[[noreturn]] void end_with_race(const TaskState& self, std::uintptr_t address, Record now, Record earlier,
                                Conflict conflict_kind) {
  const Uncontrolled uncontrolled;
  const std::string_view source = source_of_unseen_order();
  if (!source.empty()) add_note(NoteKind::cause, Message(Topic::undecided_race, source));
  note_race(source.empty() ? NoteKind::cause : NoteKind::related, self, address, now, earlier, conflict_kind);
  add_note(NoteKind::advice, source.empty() ? Topic::race_advice : Topic::undecided_advice);
  end_run(source.empty() ? Ending::race : Ending::unmodelled);
}

[[noreturn]] void report_freed(const TaskState& self, std::uintptr_t address, OriginId origin,
                               const Message& cause) {
  add_note(NoteKind::cause, cause, {.task = self.task->id, .stack = stack_of(origin), .address = address});
  if (const Block* freed = quarantined_at(address)) {
    add_note(NoteKind::related, Topic::freed_it, {.task = freed->task, .stack = stack_of(freed->origin)});
  }
  note_allocation(address);
  end_run(Ending::use_after_free);
}

}  // namespace

void report_race(TaskState& self, std::uintptr_t address, Record now, Record earlier,
                 Conflict conflict_kind) {
  address = address - address % kGranule + std::countr_zero(now & earlier & kByteBits) - 32;
  if (follows_pointer(self, address, now, earlier)) return;
  const OriginId origin = origin_of(now);
  const OriginId other = origin_of(earlier);
  const std::uint64_t pair = (std::uint64_t{raw(origin)} << 32) | raw(other);
  OriginPair& seen = findings().pairs[pair];
  const bool is_new = !std::exchange(seen.is_known, true);
  if (is_new) seen.is_suppressed = is_suppressed(origin) || is_suppressed(other);
  if (!is_new && (seen.is_suppressed || seen.is_reported)) return;
  const bool is_excused = seen.is_suppressed || is_benign(address) || is_in_suppressed_variable(address);
  if (!is_excused && settings().races == Races::fail) {
    give_up_unless_decidable(address);
    note_doubt(epoch_of(earlier));
    end_with_race(self, address, now, earlier, conflict_kind);
  }
  const std::uint64_t first = word_for(RaceFact::racy, code_of(origin));
  const std::uint64_t second = word_for(RaceFact::racy, code_of(other));
  if (is_new && (now & kPlain) != 0) publish_fact(first);
  if (is_new && (earlier & kPlain) != 0) publish_fact(second);
  if (is_excused) return;
  seen.is_reported = true;
  if (settings().races == Races::off || findings().races_noted == kMaxRacesPerRun) return;
  const std::uint64_t word = reported_word(first, second);
  if (is_learned(word) || std::exchange(findings().pairs_noted[word], true)) return;
  ++findings().races_noted;
  publish_fact(word);
  add_trait(trait::kReportedRace);
  give_up_unless_decidable(address);
  note_doubt(epoch_of(earlier));
  note_race(NoteKind::race, self, address, now, earlier, conflict_kind);
  if (const std::string_view source = source_of_unseen_order(); !source.empty())
    add_note(NoteKind::related, Message(Topic::undecided_race, source));
}

void report_use_after_free(const TaskState& self, std::uintptr_t address, Record use) {
  // A use of a lock or the like counts as an atomic read too.
  const std::string_view verb = (use & (kPlain | kWrites)) == 0 ? "use" : name_of_kind(use);
  report_freed(self, address, origin_of(use), Message(Topic::use_after_free, verb));
}

void report_double_free(const TaskState& self, std::uintptr_t address, OriginId origin) {
  report_freed(self, address, origin, Topic::double_free);
}

void declare_benign(std::uintptr_t address, std::size_t size) {
  dl_find_object module{};
  if (current_task_state() == nullptr || _dl_find_object(reinterpret_cast<void*>(address), &module) == 0) {
    if (!std::ranges::any_of(lasting_benign.ranges, [&](const AddressRange& old) {
          return old.begin == address && old.end >= address + size;
        })) {
      lasting_benign.ranges[lasting_benign.added++ % lasting_benign.ranges.size()] = {address,
                                                                                      address + size};
    }
  }
  if (current_task_state() == nullptr) return;
  for (const std::uintptr_t end = address + size; address < end; address = (address | (kGranule - 1)) + 1) {
    findings().benign_bytes[address / kGranule] |=
        bytes_at(address, std::min(end - address, kGranule - address % kGranule));
  }
}

}  // namespace reweave::engine::memory

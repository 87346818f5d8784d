#include "engine/memory/findings.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <bit>

#include "engine/base/run_map.h"
#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/memory/heap.h"
#include "engine/memory/location.h"
#include "engine/memory/race_facts.h"
#include "engine/platform/fiber.h"

namespace reweave::engine::memory {
namespace {

/// Of those that do not end their run. Later runs report the rest.
constexpr std::uint32_t kMaxRacesPerRun = 64;

struct Range {
  std::uintptr_t begin;
  std::size_t size;

  [[nodiscard]] bool has(std::uintptr_t address) const { return address - begin < size; }
};

/// What was allowed outside any run, by the constructors of statics for the most part. The newest are kept.
constinit std::array<Range, 256> lasting_allowances{};
constinit std::atomic<std::uint32_t> lasting_allowance_count = 0;

/// For each granule, the bytes that this run has allowed.
constinit RunMap<Record> allowances;

/// What this run has made of the races between two origins.
struct OriginPair {
  bool is_known = false;
  bool is_suppressed = false;
  bool is_reported = false;
};
constinit RunMap<OriginPair> pairs;

/// By the word of RaceFact::reported.
constinit RunMap<bool> pairs_noted;
constinit std::uint32_t races_noted = 0;

std::uintptr_t code_of(OriginId origin) {
  return reinterpret_cast<std::uintptr_t>(origin_at(origin).code) - 1;
}

bool is_allowed(std::uintptr_t address) {
  const Record* bytes = allowances.find(address / kGranule);
  if (bytes != nullptr && (*bytes & bytes_at(address, 1)) != 0) return true;
  const auto count = std::min<std::size_t>(lasting_allowance_count, lasting_allowances.size());
  return std::ranges::any_of(std::span(lasting_allowances).first(count),
                             [address](const Range& range) { return range.has(address); });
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
  for (HeldLockId held = origin_at(origin).holds; held != HeldLockId::none; held = hold_at(held).earlier) {
    const HeldLock& hold = hold_at(held);
    add_note(NoteKind::related, hold.shared ? Topic::held_read_lock : Topic::held_lock,
             {.task = task, .stack = stack_of(hold.taken), .address = hold.lock});
  }
}

bool holds_no_lock(OriginId origin) {
  return lane().order.detailed && origin_at(origin).holds == HeldLockId::none;
}

void note_allocation(std::uintptr_t address) {
  const std::optional<Block> block = block_at(address);
  if (!block) return;
  add_note(NoteKind::related, Message(Topic::allocated_block, block->size, address - block->begin),
           {.task = block->task, .stack = stack_of(block->origin)});
}

void note_owner(std::uintptr_t address) {
  for (const Task* task : bubble().tasks) {
    if (task == nullptr || address >= task->fiber->stack_high + kPage) continue;
    // The root of a whole program is on the process's own stack, which lies above every other mapping.
    const bool is_host = task->fiber->stack_low == 0;
    if (address >= (is_host ? task->fiber->stack_high - default_stack_bytes() : task->fiber->stack_low)) {
      return add_note(NoteKind::related, Topic::variable_on_stack, {.task = task->id});
    }
  }
  note_allocation(address);
}

void note_race(NoteKind kind, const Actor& actor, std::uintptr_t address, Record now, Record earlier,
               Conflict conflict_kind) {
  const TaskId other = owner_of(epoch_of(earlier)).task;
  add_note(kind,
           Message(holds_no_lock(origin_of(now)) ? Topic::unlocked_race : Topic::race,
                   conflict_kind == Conflict::free ? "free" : name_of_kind(now)),
           {.task = actor.task->id, .stack = stack_of(origin_of(now)), .address = address});
  add_note(NoteKind::related,
           Message(holds_no_lock(origin_of(earlier)) ? Topic::earlier_unlocked_access : Topic::earlier_access,
                   name_of_kind(earlier)),
           {.task = other, .stack = stack_of(origin_of(earlier))});
  note_locks(actor.task->id, origin_of(now));
  note_locks(other, origin_of(earlier));
  note_owner(address);
}

/// Distributions build these without hooks or annotations, and their locks are made of atomics.
int note_hidden_order(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  const std::string_view path = module->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view known : {"libtbb.", "libgomp.", "libomp."}) {
    if (!name.starts_with(known)) continue;
    add_note(NoteKind::remark, Message(Topic::hidden_order, name));
  }
  return 0;
}

[[noreturn]] void report_freed(const Actor& actor, std::uintptr_t address, OriginId origin,
                               const Message& cause) {
  add_note(NoteKind::cause, cause, {.task = actor.task->id, .stack = stack_of(origin), .address = address});
  if (const Block* freed = quarantined_at(address)) {
    add_note(NoteKind::related, Topic::freed_it, {.task = freed->task, .stack = stack_of(freed->origin)});
  }
  note_allocation(address);
  end_run(Ending::use_after_free);
}

}  // namespace

void report_race(Actor& actor, std::uintptr_t address, Record now, Record earlier, Conflict conflict_kind) {
  address = address - address % kGranule + std::countr_zero(now & earlier & kByteBits) - 32;
  if ((now & kPlain) == 0 && actor.followed.lead_to(address) && actor.has_read_from(epoch_of(earlier)))
    return;
  const OriginId origin = origin_of(now);
  const OriginId other = origin_of(earlier);
  const std::uint64_t pair = (std::uint64_t{raw(origin)} << 32) | raw(other);
  OriginPair& seen = pairs[pair];
  const bool is_new = !std::exchange(seen.is_known, true);
  if (is_new) seen.is_suppressed = is_suppressed(origin) || is_suppressed(other);
  if (!is_new && (seen.is_suppressed || seen.is_reported)) return;
  const bool is_excused = seen.is_suppressed || is_allowed(address) || is_in_suppressed_variable(address);
  if (!is_excused && acquire_from_hidden_count(actor, epoch_of(earlier))) {
    seen.is_known = !is_new;
    return;
  }
  if (!is_excused && settings().races == Races::fail) {
    const Uncontrolled uncontrolled;
    note_race(NoteKind::cause, actor, address, now, earlier, conflict_kind);
    dl_iterate_phdr(note_hidden_order, nullptr);
    add_note(NoteKind::advice, Topic::race_advice);
    end_run(Ending::race);
  }
  const std::uint64_t first = word_for(RaceFact::racy, code_of(origin));
  const std::uint64_t second = word_for(RaceFact::racy, code_of(other));
  if (is_new && (now & kPlain) != 0) teach(first);
  if (is_new && (earlier & kPlain) != 0) teach(second);
  if (is_excused) return;
  seen.is_reported = true;
  if (settings().races == Races::off || races_noted == kMaxRacesPerRun) return;
  const std::uint64_t word = reported_word(first, second);
  if (is_learned(word) || std::exchange(pairs_noted[word], true)) return;
  ++races_noted;
  teach(word);
  add_trait(trait::kReportedRace);
  note_race(NoteKind::race, actor, address, now, earlier, conflict_kind);
}

void report_use_after_free(const Actor& actor, std::uintptr_t address, Record use) {
  // A use of a lock or the like counts as an atomic read too.
  const std::string_view verb = (use & (kPlain | kWrites)) == 0 ? "use" : name_of_kind(use);
  report_freed(actor, address, origin_of(use), Message(Topic::use_after_free, verb));
}

void report_double_free(const Actor& actor, std::uintptr_t address, OriginId origin) {
  report_freed(actor, address, origin, Topic::double_free);
}

void allow_races(std::uintptr_t address, std::size_t size) {
  dl_find_object module{};
  if (current_actor() == nullptr || _dl_find_object(reinterpret_cast<void*>(address), &module) == 0) {
    if (!std::ranges::any_of(lasting_allowances,
                             [&](const Range& old) { return old.begin == address && old.size >= size; })) {
      lasting_allowances[lasting_allowance_count++ % lasting_allowances.size()] = {address, size};
    }
  }
  if (current_actor() == nullptr) return;
  for (const std::uintptr_t end = address + size; address < end; address = (address | (kGranule - 1)) + 1) {
    allowances[address / kGranule] |=
        bytes_at(address, std::min(end - address, kGranule - address % kGranule));
  }
}

void reset_findings() { races_noted = 0; }

}  // namespace reweave::engine::memory

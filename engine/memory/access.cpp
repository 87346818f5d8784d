#include "engine/memory/access.h"

#include "engine/core/spin.h"
#include "engine/memory/findings.h"
#include "engine/memory/location.h"
#include "engine/memory/race_facts.h"

namespace reweave::engine::memory {
namespace {

constexpr Record kKindBits = kWrites | kPlain;

constinit bool has_racy_code = false;

constexpr bool overlap(Record first, Record second) { return (first & second & kByteBits) != 0; }
constexpr bool conflict(Record first, Record second) { return ((first | second) & kKindBits) == kKindBits; }

Record make_record(const Actor& actor, Record kind, OriginId origin) {
  return (Record{raw(origin)} << kOriginShift) | kind | actor.epoch;
}

/// Puts one access into a cell.
class Update {
 public:
  Update(Actor& actor, std::uintptr_t address, Record record)
      : actor_(&actor), address_(address), record_(record) {}

  [[gnu::always_inline]] void visit(Record& old) {
    if (((old ^ record_) & ~kByteBits) == 0) {
      home_ = &old;
      return;
    }
    if (overlap(old, record_)) {
      if (!actor_->knows(epoch_of(old))) {
        if (conflict(old, record_)) [[unlikely]]
          report_race(*actor_, address_, record_, old, Conflict::access);
      } else if ((old & ~record_ & kKindBits) == 0) {
        old &= ~(record_ & kByteBits);
        if ((old & kByteBits) == 0) old = 0;
      }
    }
    if (old == 0 && home_ == nullptr) home_ = &old;
  }

  [[gnu::always_inline]] void finish(Cell& cell) const {
    if (home_ != nullptr) [[likely]] {
      *home_ |= record_;
    } else {
      cell.overflow(record_);
    }
  }

 private:
  Actor* actor_;
  std::uintptr_t address_;
  Record record_;
  Record* home_ = nullptr;  ///< A record that differs only in its bytes, or else a vacant one.
};

[[gnu::noinline]] void update_special(Actor& actor, Cell& cell, std::uintptr_t address, Record record) {
  if (cell.is_freed()) report_use_after_free(actor, address, record);
  const Overflow& overflow = *cell.overflow();
  if ((record & kKindBits) == kWrite) {
    for (Location* location = overflow.locations; location != nullptr; location = location->next) {
      if (overlap(location->bytes, record)) location->has_value = location->is_final = false;
    }
  }
  Update update(actor, address, record);
  for (Record& old : std::span(cell.words).first<3>()) update.visit(old);
  for (Record& old : overflow.more()) update.visit(old);
  update.finish(cell);
}

[[gnu::always_inline]] inline void update(Actor& actor, Cell& cell, std::uintptr_t address, Record record) {
  if (cell.is_special()) return update_special(actor, cell, address, record);
  Update update(actor, address, record);
#pragma GCC unroll 4
  for (Record& old : cell.words) update.visit(old);
  update.finish(cell);
}

[[gnu::always_inline]] inline bool is_same(const Cell& first, const Cell& second) {
  const auto& [a, b, c, d] = first.words;
  return ((a ^ second.words[0]) | (b ^ second.words[1]) | (c ^ second.words[2]) | (d ^ second.words[3])) == 0;
}

/// Neighbouring granules mostly have the same past, and then they have the same future.
void update_whole_granules(Actor& actor, std::uintptr_t begin, std::uintptr_t end, Record record) {
  Cell before{};
  Cell after{{record}};
  for_each_page(begin, end, [&](std::uintptr_t from, std::uintptr_t to) {
    for (Cell* cell = &cell_at(from); from < to; from += kGranule, ++cell) {
      if (is_same(*cell, before)) {
        *cell = after;
        continue;
      }
      const Cell old = *cell;
      update(actor, *cell, from, record);
      if (cell->is_special()) continue;
      before = old;
      after = *cell;
    }
  });
}

void check_before_free(Actor& actor, const Cell& cell, std::uintptr_t address, Record record) {
  const auto check = [&](Record old) {
    if (old != 0 && !actor.knows(epoch_of(old))) report_race(actor, address, record, old, Conflict::free);
  };
  for (const Record old : std::span(cell.words).first(cell.is_special() ? 3 : 4)) check(old);
  if (const Overflow* overflow = cell.overflow()) std::ranges::for_each(overflow->more(), check);
}

/// Counts an access towards the task's window: see StretchWatch.
void count_access(Actor& actor, Code code) {
  if (actor.quick_accesses >= 0) return;
  if (!has_racy_code) {
    actor.quick_accesses = StretchWatch::kWindow - 1;
  } else {
    actor.quick_accesses = 0;
    if (--actor.window_left >= 0) return;
    actor.window_left = StretchWatch::kWindow - 1;
  }
  actor.stretch.end_window(*actor.task, actor.trail, code);
}

}  // namespace

void check_access(Actor& actor, std::uintptr_t address, std::size_t size, Record kind, OriginId origin) {
  if (actor.ignores_accesses != 0) return;
  const Record record = make_record(actor, kind, origin);
  const std::uintptr_t end = address + size;
  while (address < end) {
    std::uintptr_t stop = end - end % kGranule;
    if (address % kGranule == 0 && stop > address + kGranule) {
      update_whole_granules(actor, address, stop, record | kByteBits);
    } else {
      stop = std::min(end, (address | (kGranule - 1)) + 1);
      update(actor, cell_at(address), address, record | bytes_at(address, stop - address));
    }
    address = stop;
  }
}

void check_free(Actor& actor, std::uintptr_t address, std::size_t size, OriginId origin) {
  if (actor.ignores_accesses != 0) return;
  const Record record = make_record(actor, kWrite, origin) | kByteBits;
  Cell checked{};
  for_each_page(address, address + size, [&](std::uintptr_t from, std::uintptr_t to) {
    if (chunk_of(from) <= ChunkId::freed) return;
    for (const Cell* cell = &peek_cell(from); from < to; from += kGranule, ++cell) {
      if (is_same(*cell, checked)) continue;
      check_before_free(actor, *cell, from, record);
      checked = *cell;
    }
  });
}

void step_if_racy(Actor& actor, Op op, std::uintptr_t address, std::size_t size, Code code) {
  if (!has_racy_code || !is_racy(code) || peek_cell(address).is_freed()) return;
  MemoryStep step{op, address, size, code, op == Op::load && size <= kGranule};
  if (step.is_idle) std::memcpy(&step.seen, reinterpret_cast<const void*>(address), size);
  step_on_memory(actor, step);
  if (op != Op::load) note_progress();
}

void access_range(Actor& actor, std::uintptr_t address, std::size_t size, Record kind, Code code) {
  count_access(actor, code);
  actor.trail += trail_of(address, kind == kWrite);
  // Such a size is a negative number by mistake, and the program is about to fault.
  if (size == 0 || size > kMaxShadowedBytes) return;
  step_if_racy(actor, kind == kWrite ? Op::store : Op::load, address, size, code);
  check_access(actor, address, size, kind, actor.calls.origin(code));
}

void access_granule(Actor& actor, std::uintptr_t address, Record record, Code code) {
  if (actor.ignores_accesses != 0) [[unlikely]]
    return;
  record |= Record{raw(actor.calls.origin(code))} << kOriginShift;
  update(actor, cell_at(address), address, record);
}

void reset_accesses() { has_racy_code = knows_any(RaceFact::racy); }

}  // namespace reweave::engine::memory

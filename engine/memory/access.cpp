#include "engine/memory/access.h"

#include "engine/core/spin.h"
#include "engine/memory/findings.h"
#include "engine/memory/location.h"
#include "engine/memory/race_facts.h"

namespace reweave::engine::memory {
namespace {

constexpr Record kKindBits = kWrites | kPlain;

constexpr bool overlap(Record first, Record second) { return (first & second & kByteBits) != 0; }
constexpr bool conflict(Record first, Record second) { return ((first | second) & kKindBits) == kKindBits; }

Record make_record(const TaskState& self, Record kind, OriginId origin) {
  return (Record{raw(origin)} << kOriginShift) | kind | self.epoch;
}

/// Puts one access into a cell.
class Update {
 public:
  Update(TaskState& self, std::uintptr_t address, Record record)
      : self_(&self), address_(address), record_(record) {}

  [[gnu::always_inline]] void visit(Record& old) {
    if (((old ^ record_) & ~kByteBits) == 0) {
      target_ = &old;
      return;
    }
    if (overlap(old, record_)) {
      if (!self_->knows(epoch_of(old))) {
        if (conflict(old, record_)) [[unlikely]]
          report_race(*self_, address_, record_, old, Conflict::access);
      } else if ((old & ~record_ & kKindBits) == 0) {
        old &= ~(record_ & kByteBits);
        if ((old & kByteBits) == 0) old = 0;
      }
    }
    if (old == 0 && target_ == nullptr) target_ = &old;
  }

  [[gnu::always_inline]] void finish(Cell& cell) const {
    if (target_ != nullptr) [[likely]] {
      *target_ |= record_;
    } else {
      cell.add_to_overflow(record_);
    }
  }

 private:
  TaskState* self_;
  std::uintptr_t address_;
  Record record_;
  Record* target_ = nullptr;  ///< Where it goes: a record that differs only in its bytes, or a vacant one.
};

[[gnu::noinline]] void update_special(TaskState& self, Cell& cell, std::uintptr_t address, Record record) {
  if (cell.is_freed()) report_use_after_free(self, address, record);
  const Overflow& overflow = *cell.overflow();
  if ((record & kKindBits) == kWrite) {
    for (Location* location = overflow.locations; location != nullptr; location = location->next) {
      if (overlap(location->bytes, record)) location->has_value = location->is_final = false;
    }
  }
  Update update(self, address, record);
  for (Record& old : std::span(cell.words).first<3>()) update.visit(old);
  for (Record& old : overflow.more()) update.visit(old);
  update.finish(cell);
}

[[gnu::always_inline]] inline void update(TaskState& self, Cell& cell, std::uintptr_t address,
                                          Record record) {
  if (cell.is_special()) return update_special(self, cell, address, record);
  Update update(self, address, record);
#pragma GCC unroll 4
  for (Record& old : cell.words) update.visit(old);
  update.finish(cell);
}

[[gnu::always_inline]] inline bool is_same(const Cell& first, const Cell& second) {
  const auto& [a, b, c, d] = first.words;
  return ((a ^ second.words[0]) | (b ^ second.words[1]) | (c ^ second.words[2]) | (d ^ second.words[3])) == 0;
}

/// Neighbouring cells are mostly equal, and an access changes equal cells alike. So the last result is
/// reused.
void update_whole_granules(TaskState& self, std::uintptr_t begin, std::uintptr_t end, Record record) {
  Cell before{};
  Cell after{{record}};
  for_each_page(begin, end, [&](std::uintptr_t from, std::uintptr_t to) {
    for (Cell* cell = &cell_at(from); from < to; from += kGranule, ++cell) {
      if (is_same(*cell, before)) {
        *cell = after;
        continue;
      }
      const Cell old = *cell;
      update(self, *cell, from, record);
      if (cell->is_special()) continue;
      before = old;
      after = *cell;
    }
  });
}

void check_before_free(TaskState& self, const Cell& cell, std::uintptr_t address, Record record) {
  const auto check = [&](Record old) {
    if (old != 0 && !self.knows(epoch_of(old))) report_race(self, address, record, old, Conflict::free);
  };
  for (const Record old : std::span(cell.words).first(cell.is_special() ? 3 : 4)) check(old);
  if (const Overflow* overflow = cell.overflow()) std::ranges::for_each(overflow->more(), check);
}

/// Counts an access towards the task's window: see PollingWatch.
void count_access(TaskState& self, Code code) {
  if (self.fast_accesses >= 0) return;
  if (!detector_state().has_racy_code) {
    self.fast_accesses = PollingWatch::kWindow - 1;
  } else {
    self.fast_accesses = 0;
    if (--self.window_left >= 0) return;
    self.window_left = PollingWatch::kWindow - 1;
  }
  self.polling.end_window(*self.task, self.access_sum, code);
}

}  // namespace

void check_access(TaskState& self, std::uintptr_t address, std::size_t size, Record kind, OriginId origin) {
  if (self.ignores_accesses != 0) return;
  const Record record = make_record(self, kind, origin);
  const std::uintptr_t end = address + size;
  while (address < end) {
    std::uintptr_t stop = end - end % kGranule;
    if (address % kGranule == 0 && stop > address + kGranule) {
      update_whole_granules(self, address, stop, record | kByteBits);
    } else {
      stop = std::min(end, (address | (kGranule - 1)) + 1);
      update(self, cell_at(address), address, record | bytes_at(address, stop - address));
    }
    address = stop;
  }
}

void check_free(TaskState& self, std::uintptr_t address, std::size_t size, OriginId origin) {
  if (self.ignores_accesses != 0) return;
  const Record record = make_record(self, kWrite, origin) | kByteBits;
  Cell checked{};
  for_each_page(address, address + size, [&](std::uintptr_t from, std::uintptr_t to) {
    if (chunk_of(from) <= ChunkId::freed) return;
    for (const Cell* cell = &peek_cell(from); from < to; from += kGranule, ++cell) {
      if (is_same(*cell, checked)) continue;
      check_before_free(self, *cell, from, record);
      checked = *cell;
    }
  });
}

void step_if_racy(TaskState& self, Op op, std::uintptr_t address, std::size_t size, Code code) {
  if (!detector_state().has_racy_code || !is_racy(code) || peek_cell(address).is_freed()) return;
  MemoryStep step{op, address, size, code, op == Op::load && size <= kGranule};
  if (step.is_idle) std::memcpy(&step.seen, reinterpret_cast<const void*>(address), size);
  step_on_memory(self, step);
  if (op != Op::load) note_progress();
}

void access_range(TaskState& self, std::uintptr_t address, std::size_t size, Record kind, Code code) {
  count_access(self, code);
  self.access_sum += weight_of_access(address, kind == kWrite);
  // Such a size is a negative number by mistake, and the program is about to fault.
  if (size == 0 || size > kMaxShadowedBytes) return;
  step_if_racy(self, kind == kWrite ? Op::store : Op::load, address, size, code);
  check_access(self, address, size, kind, self.calls.origin(code));
}

void access_granule(TaskState& self, std::uintptr_t address, Record record, Code code) {
  if (self.ignores_accesses != 0) [[unlikely]]
    return;
  record |= Record{raw(self.calls.origin(code))} << kOriginShift;
  update(self, cell_at(address), address, record);
}

}  // namespace reweave::engine::memory

#include "engine/spin/state_hash.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "engine/core/program_memory.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/process_memory.h"
#include "engine/platform/processor.h"
#include "engine/platform/registers.h"

namespace reweave::engine {
namespace {

constexpr std::uintptr_t kLocalBytes = 2048;
/// In a larger mapping, only the pages that have been used are read.
constexpr std::uintptr_t kDenseBytes = 1 << 16;
/// Hashing takes about a millisecond for each 4 MiB.
constexpr std::uintptr_t kMostHashedBytes = std::uintptr_t{256} << 20;

bool is_host(const Task& task) { return task.fiber == &host_fiber(); }

std::uint64_t hash_of(AddressRange range) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(range.begin), range.end - range.begin});
}

class MemoryHash {
 public:
  /// `left_out` must not overlap.
  explicit MemoryHash(std::span<AddressRange> left_out) : left_out_(left_out) {
    std::ranges::sort(left_out, {}, &AddressRange::begin);
  }

  [[nodiscard]] std::optional<std::uint64_t> value() const {
    return bytes_ <= kMostHashedBytes ? std::optional(hash_) : std::nullopt;
  }

  void give_up() { bytes_ = kMostHashedBytes + 1; }

  void add(AddressRange range) {
    for (const AddressRange hole : left_out_) {
      if (hole.end <= range.begin || hole.begin >= range.end) continue;
      add_all({range.begin, hole.begin});
      range.begin = hole.end;
    }
    add_all(range);
  }

  void add_mapping(AddressRange mapping) {
    if (mapping.end - mapping.begin <= kDenseBytes) {
      add(mapping);
    } else if (!for_each_used_page(mapping, [this](AddressRange page) { add(page); })) {
      give_up();
    }
  }

 private:
  void add_all(AddressRange range) {
    if (range.begin >= range.end) return;
    bytes_ += range.end - range.begin;
    if (bytes_ <= kMostHashedBytes) hash_ = fold(fold(hash_, range.begin), hash_of(range));
  }

  std::span<AddressRange> left_out_;
  std::uint64_t hash_ = 0;
  std::uintptr_t bytes_ = 0;
};

}  // namespace

Frame frame_of_caller(const Task& task) {
  const Uncontrolled uncontrolled;
  const CallerRegisters caller = registers_of_caller(engine_library());
  if (!stack_of(*task.fiber).has(caller.stack)) return {};
  Frame frame{caller.stack, caller.code};
  for (const std::uint64_t value : caller.preserved) frame.registers = fold(frame.registers, value);
  if (task.pending.op == Op::atomic_update || task.pending.op == Op::compare_exchange ||
      is_locked(task.pending.op)) {
    frame.registers = fold(frame.registers, task.operands);
  }
  return frame;
}

Frame frame_at(const Task& task, std::uintptr_t stack_pointer, std::uint64_t registers) {
  const std::uintptr_t lowest = stack_pointer - kRedZoneBytes;
  return {stack_of(*task.fiber).has(lowest) ? lowest : 0, registers};
}

std::uint64_t hash_locals(const Task& task, const Frame& frame) {
  const AddressRange near{frame.stack_pointer,
                          std::min(frame.stack_pointer + kLocalBytes, stack_of(*task.fiber).end)};
  return fold(fold(frame.registers, near.begin), hash_of(near));
}

std::optional<std::uint64_t> hash_memory(const Task& task, const Frame& frame) {
  if (this_process().entry != nullptr) return std::nullopt;  // The other processes have memory too.
  MappingList& mappings = *worker.mappings;
  const Uncontrolled uncontrolled;
  std::array left_out{engine_library(), thread_locals_around(&this_task)};
  MemoryHash hash(left_out);
  const auto live_from = [&](const Task& owner) {
    return &owner == &task ? frame.stack_pointer : owner.stack_pointer;
  };

  const Task* on_host = nullptr;
  for (const Task* owner : bubble().tasks) {
    if (owner == nullptr) continue;
    if (is_host(*owner)) {
      on_host = owner;
    } else if (stack_of(*owner->fiber).has(live_from(*owner) - 1)) {
      // Thread-locals lie between the stack and the control block.
      hash.add({live_from(*owner), owner->fiber->thread});
    }
  }
  if (!mappings.read()) return std::nullopt;
  while (const std::optional<Mapping> mapping = mappings.next()) {
    if (!mapping->is_writable() || kEngineMappings.has(mapping->range.begin)) continue;
    if (on_host != nullptr && mapping->range.has(live_from(*on_host))) {
      hash.add({live_from(*on_host), mapping->range.end});
    } else {
      hash.add_mapping(mapping->range);
    }
  }
  return hash.value();
}

}  // namespace reweave::engine

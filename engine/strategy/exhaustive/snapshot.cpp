#include "engine/strategy/exhaustive/snapshot.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <span>
#include <string_view>

#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"

extern "C" void* __libc_stack_end;  // NOLINT: the loader's name for the top of the first stack.

namespace reweave::engine::exhaustive {
namespace {

constexpr std::uintptr_t kPageBytes = 4096;
constexpr std::uintptr_t kLocalBytes = 2048;
/// In a larger mapping, only the pages that have been used are read.
constexpr std::uintptr_t kDenseBytes = 1 << 16;
/// Hashing takes about a millisecond for each 4 MiB, and asking which pages are used one for each GiB.
constexpr std::uintptr_t kMostHashedBytes = std::uintptr_t{256} << 20;
constexpr std::uintptr_t kMostMappingBytes = std::uintptr_t{64} << 30;

/// rbx, rbp and r12 to r15, as DWARF numbers them.
constexpr std::array kCalleeSaved{3, 6, 12, 13, 14, 15};

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool has(std::uintptr_t address) const { return address >= begin && address < end; }
};

/// The lane, the arena, the tasks' stacks and the race detector's tables.
constexpr Range kEngineMappings{kLaneAddress, 0x3000'0000'0000};

Range engine_library() {
  dl_find_object found{};
  _dl_find_object(&worker, &found);
  return {reinterpret_cast<std::uintptr_t>(found.dlfo_map_start),
          reinterpret_cast<std::uintptr_t>(found.dlfo_map_end)};
}

/// Those of the fiber that this is called on.
Range engine_thread_locals() {
  Range found;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* out) {
        const auto begin = reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data);
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const Range block{begin, begin + segment.p_memsz};
          if (segment.p_type != PT_TLS || !block.has(reinterpret_cast<std::uintptr_t>(&this_task))) continue;
          *static_cast<Range*>(out) = block;
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

bool is_host(const Task& task) { return task.fiber == &host_fiber(); }

Range stack_of(const Task& task) {
  if (!is_host(task)) return {task.fiber->stack_low, task.fiber->stack_high};
  const auto top = reinterpret_cast<std::uintptr_t>(__libc_stack_end);
  return {top - default_stack_bytes(), top};
}

std::uint64_t hash_of(Range range) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(range.begin), range.end - range.begin});
}

class MemoryHash {
 public:
  /// `left_out` must not overlap.
  explicit MemoryHash(std::span<Range> left_out) : left_out_(left_out) {
    std::ranges::sort(left_out, {}, &Range::begin);
  }

  [[nodiscard]] std::optional<std::uint64_t> value() const {
    return bytes_ <= kMostHashedBytes ? std::optional(hash_) : std::nullopt;
  }

  void give_up() { bytes_ = kMostHashedBytes + 1; }

  void add(Range range) {
    for (const Range hole : left_out_) {
      if (hole.end <= range.begin || hole.begin >= range.end) continue;
      add_all({range.begin, hole.begin});
      range.begin = hole.end;
    }
    add_all(range);
  }

  void add_mapping(Range mapping) {
    if (mapping.end - mapping.begin <= kDenseBytes) {
      add(mapping);
    } else if (mapping.end - mapping.begin > kMostMappingBytes) {
      give_up();
    } else {
      add_used_pages(mapping);
    }
  }

 private:
  void add_all(Range range) {
    if (range.begin >= range.end) return;
    bytes_ += range.end - range.begin;
    if (bytes_ <= kMostHashedBytes) hash_ = fold(fold(hash_, range.begin), hash_of(range));
  }

  void add_used_pages(Range mapping) {
    std::array<std::uint8_t, 4096> used{};
    for (std::uintptr_t at = mapping.begin; at < mapping.end;) {
      const std::uintptr_t pages = std::min(used.size(), (mapping.end - at) / kPageBytes);
      if (raw_syscall(SYS_mincore, at, pages * kPageBytes, used.data()) < 0) give_up();
      for (const std::uint8_t page : std::span(used.data(), pages)) {
        if ((page & 1) != 0) add({at, at + kPageBytes});
        at += kPageBytes;
      }
    }
  }

  std::span<Range> left_out_;
  std::uint64_t hash_ = 0;
  std::uintptr_t bytes_ = 0;
};

/// Calls `action` for each mapping that can be read and written. Returns false if they cannot be listed.
template <class Action>
bool for_each_writable_mapping(Action action) {
  static constinit std::array<char, 1 << 20> text{};
  const long file = raw_syscall(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::size_t size = 0;
  long got = 0;
  while ((got = raw_syscall(SYS_read, file, text.data() + size, text.size() - size)) > 0) size += got;
  raw_syscall(SYS_close, file);
  if (got < 0 || size == text.size()) return false;
  const char* const end = text.data() + size;
  for (const char* line = text.data(); line < end; line = std::find(line, end, '\n') + 1) {
    Range mapping;
    line = std::from_chars(line, end, mapping.begin, 16).ptr;
    line = std::from_chars(line + 1, end, mapping.end, 16).ptr;
    if (std::string_view(line, end).starts_with(" rw")) action(mapping);
  }
  return true;
}

}  // namespace

Frame frame_of_caller(const Task& task) {
  struct Walk {
    Range engine;
    bool entered = false;
    Frame frame;
  } walk{engine_library()};
  const Uncontrolled uncontrolled;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<Walk*>(data);
        const bool is_inside = found.engine.has(_Unwind_GetIP(context));
        found.entered = found.entered || is_inside;
        if (is_inside || !found.entered) return _URC_NO_REASON;
        found.frame = {_Unwind_GetCFA(context), _Unwind_GetIP(context)};
        for (const int index : kCalleeSaved) {
          found.frame.registers = fold(found.frame.registers, _Unwind_GetGR(context, index));
        }
        return _URC_END_OF_STACK;
      },
      &walk);
  if (task.pending.op == Op::atomic_update || task.pending.op == Op::compare_exchange) {
    walk.frame.registers = fold(walk.frame.registers, task.operands);
  }
  return stack_of(task).has(walk.frame.stack_pointer) ? walk.frame : Frame{};
}

std::uint64_t hash_locals(const Task& task, const Frame& frame) {
  const Range near{frame.stack_pointer, std::min(frame.stack_pointer + kLocalBytes, stack_of(task).end)};
  return fold(fold(frame.registers, near.begin), hash_of(near));
}

std::optional<std::uint64_t> hash_memory(const Task& task, const Frame& frame) {
  const Uncontrolled uncontrolled;
  std::array left_out{engine_library(), engine_thread_locals()};
  MemoryHash hash(left_out);
  const auto live_from = [&](const Task& owner) {
    return &owner == &task ? frame.stack_pointer : owner.stack_pointer;
  };

  const Task* on_host = nullptr;
  for (const Task* owner : bubble().tasks) {
    if (owner == nullptr) continue;
    if (is_host(*owner)) {
      on_host = owner;
    } else if (stack_of(*owner).has(live_from(*owner) - 1)) {
      // Thread-locals lie between the stack and the control block.
      hash.add({live_from(*owner), owner->fiber->thread});
    }
  }
  const bool listed = for_each_writable_mapping([&](Range mapping) {
    if (kEngineMappings.has(mapping.begin)) return;
    if (on_host != nullptr && mapping.has(live_from(*on_host))) {
      hash.add({live_from(*on_host), mapping.end});
    } else {
      hash.add_mapping(mapping);
    }
  });
  return listed ? hash.value() : std::nullopt;
}

}  // namespace reweave::engine::exhaustive

#include "engine/platform/code_scan.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "engine/platform/instruction.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr std::uint8_t kLockPrefix = 0xf0;

/// Decodings that begin at different bytes have nearly always fallen into step after this many.
constexpr std::uintptr_t kBytesToAgree = 16;

template <std::size_t Count>
bool begins_with_any(std::string_view name, const std::array<std::string_view, Count>& prefixes) {
  return std::ranges::any_of(prefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_sanitizers_function(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"__asan_", "__lsan_", "__msan_", "__ubsan_", "__sanitizer_", "__interceptor_", "___interceptor_"});
  return name.starts_with("__") && begins_with_any(name, kPrefixes);
}

/// Besides malloc's family: operators new and delete, and the guards of static variables, which are steps
/// already.
bool is_called_by_engine(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"malloc", "calloc", "realloc", "free", "memalign", "aligned_alloc", "posix_memalign"});
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "__cxa_guard_"});
  return std::ranges::find(kNames, name) != kNames.end() || begins_with_any(name, kPrefixes) ||
         is_sanitizers_function(name);
}

/// Every locked instruction has a byte at which this holds: its prefix, xchg's opcode, or mfence's second.
bool hints_at_locking(std::span<const std::uint8_t> bytes) {
  constexpr std::uint8_t kFirstRegisterForm = 0xc0;
  switch (bytes[0]) {
    case kLockPrefix:
      return outline_instruction(bytes, 0).is_locked;
    case 0x86:
    case 0x87:
      return bytes.size() > 1 && bytes[1] < kFirstRegisterForm;
    case 0xae:
      return bytes.size() > 1 && (bytes[1] & 0xf8) == 0xf0;
    default:
      return false;
  }
}

}  // namespace

bool serves_engine(const ModuleCode& code) {
  if (code.is_executable_file()) return false;
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libc.so", "libm.so", "ld-linux", "linux-vdso", "libgcc_s.", "libunwind.", "libreweave-"});
  const std::string_view file = code.name().substr(code.name().rfind('/') + 1);
  if (begins_with_any(file, kLibraries) || code.holds(reinterpret_cast<std::uintptr_t>(serves_engine)))
    return true;
  bool found = false;
  code.for_each_export([&found](std::string_view name, std::uintptr_t /*address*/) {
    found = found || name == "malloc" || name == "__sanitizer_set_report_path";
  });
  return found;
}

/// What has come to light while decoding one function.
struct CodeScan::Walk {
  Function function;
  std::size_t pending = 0;
  bool has_more_entries = false;
  bool may_hold_data = false;
  bool has_overlap = false;  ///< Two instructions share a byte.
};

CodeScan::CodeScan(const ModuleCode& code) : code_(&code) {
  const std::size_t size = code.end() - code.begin();
  const std::size_t bytes = size * (sizeof(std::uint32_t) + sizeof(Mark)) + code.function_count();
  const long memory = raw_syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory < 0) return;
  memory_ = {reinterpret_cast<std::byte*>(memory), bytes};
  pending_ = {reinterpret_cast<std::uint32_t*>(memory), size};
  marks_ = {reinterpret_cast<Mark*>(pending_.data() + size), size};
  progress_ = {reinterpret_cast<Progress*>(marks_.data() + size), code.function_count()};
  code.for_each_export([this](std::string_view name, std::uintptr_t address) {
    if (is_called_by_engine(name)) exclude_with_callees(address);
  });
}

CodeScan::~CodeScan() {
  if (!memory_.empty()) raw_syscall(SYS_munmap, memory_.data(), memory_.size());
}

std::uintptr_t CodeScan::next_locked(std::uintptr_t address) {
  if (memory_.empty()) return 0;
  const std::span<const std::uint8_t> bytes = code_->bytes_from(address);
  for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
    if (!hints_at_locking(bytes.subspan(offset))) [[likely]]
      continue;
    std::uintptr_t start = address + offset;
    const std::optional<std::size_t> index = code_->function_around(start);
    if (!index) continue;
    if (progress_[*index] == Progress::untouched && !may_be_in_locked(start, code_->function(*index)))
      continue;
    if (!decode_around(start)) continue;
    while (mark_at(start) == Mark::inside) --start;
    if (start >= address && mark_at(start) == Mark::locked) return start;
  }
  return 0;
}

bool CodeScan::is_instruction(std::uintptr_t address) {
  return !memory_.empty() && decode_around(address) && mark_at(address) >= Mark::instruction;
}

/// Spares decoding most large functions. Of any kLongestInstruction bytes in a row, one begins an
/// instruction. So it is enough to decode from each of those, a little before `address`.
bool CodeScan::may_be_in_locked(std::uintptr_t address, const Function& function) const {
  const std::uintptr_t reach = kBytesToAgree + kLongestInstruction;
  const bool is_near_entry = address - function.begin <= reach + kBytesToAgree;
  const std::uintptr_t first = is_near_entry ? function.begin : address - reach;
  std::uint64_t starts = is_near_entry ? 1 : (1U << kLongestInstruction) - 1;
  for (std::uintptr_t at = first; at <= address; ++at, starts >>= 1) {
    if (starts % 2 == 0) continue;
    const Outline outline = outline_instruction(code_->bytes_from(at), at);
    if (outline.is_locked && at + outline.length > address) return true;
    starts |= std::uint64_t{1} << outline.length;
  }
  return false;
}

bool CodeScan::decode_around(std::uintptr_t address) {
  const std::optional<std::size_t> index = code_->function_around(address);
  if (!index) return false;
  if (progress_[*index] == Progress::untouched) {
    progress_[*index] = Progress::decoded;
    decode(code_->function(*index));
  }
  return progress_[*index] == Progress::decoded;
}

void CodeScan::decode(const Function& function) {
  const std::span<Mark> marks(&mark_at(function.begin), function.end - function.begin);
  Walk walk{.function = function, .has_more_entries = function.has_landing_pads};
  follow(walk, function.begin);
  if (walk.has_more_entries && !walk.may_hold_data && !walk.has_overlap) {
    for (std::uintptr_t at = function.begin; at < function.end; ++at) {
      if (mark_at(at) == Mark::unknown) follow(walk, at);
    }
    if (!walk.may_hold_data && !walk.has_overlap) return;
    std::ranges::fill(marks, Mark::unknown);
    walk = {.function = function};
    follow(walk, function.begin);
  }
  if (walk.has_overlap) std::ranges::fill(marks, Mark::unknown);
}

void CodeScan::follow(Walk& walk, std::uintptr_t entry) {
  for (std::uintptr_t at = entry;; at = code_->begin() + pending_[--walk.pending]) {
    while (walk.function.holds(at) && mark_at(at) == Mark::unknown) at = take_instruction(walk, at);
    // Old assembly jumps over the prefix if there is only one thread.
    if (walk.function.holds(at) && mark_at(at) == Mark::inside)
      walk.has_overlap |= mark_at(at - 1) != Mark::locked || code_->bytes_from(at - 1)[0] != kLockPrefix;
    if (walk.pending == 0) return;
  }
}

/// Returns the instruction that may run next after it, or 0.
std::uintptr_t CodeScan::take_instruction(Walk& walk, std::uintptr_t address) {
  const Function& function = walk.function;
  const Outline outline =
      outline_instruction(code_->bytes_from(address).first(function.end - address), address);
  walk.may_hold_data |=
      outline.length == 0 || (outline.mentioned != function.begin && function.holds(outline.mentioned));
  if (outline.length == 0) return 0;
  for (Mark& mark : std::span(&mark_at(address), outline.length))
    walk.has_overlap |= std::exchange(mark, Mark::inside) != Mark::unknown;
  mark_at(address) = outline.is_locked ? Mark::locked : Mark::instruction;
  if (function.holds(outline.target)) {
    pending_[walk.pending++] = static_cast<std::uint32_t>(outline.target - code_->begin());
  } else if (outline.flow != Flow::next && outline.flow != Flow::stop) {
    walk.has_more_entries = true;
  }
  return outline.flow == Flow::next || outline.flow == Flow::branch ? address + outline.length : 0;
}

/// A function whose address is taken counts as called.
void CodeScan::exclude_with_callees(std::uintptr_t entry) {
  std::size_t pending = 0;
  const auto add = [&](std::uintptr_t address) {
    const std::optional<std::size_t> index =
        code_->holds(address) ? code_->function_around(address) : std::nullopt;
    if (index && std::exchange(progress_[*index], Progress::excluded) != Progress::excluded)
      pending_[pending++] = static_cast<std::uint32_t>(*index);
  };
  for (add(entry); pending != 0;) {
    const Function function = code_->function(pending_[--pending]);
    for (std::uintptr_t at = function.begin; at < function.end;) {
      const Outline outline = outline_instruction(code_->bytes_from(at), at);
      if (!function.holds(outline.target)) add(outline.target);
      add(outline.mentioned);
      at += std::max<std::uint8_t>(outline.length, 1);
    }
  }
}

}  // namespace reweave::engine

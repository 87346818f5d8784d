#include "engine/platform/stack.h"

#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/base/arena.h"
#include "engine/platform/code_owner.h"
#include "engine/platform/glibc.h"
#include "engine/platform/processor.h"
#include "engine/platform/raw_syscall.h"

asm(R"(
  .text
  .globl reweave_call_on_stack
  .hidden reweave_call_on_stack
  .type reweave_call_on_stack, @function
reweave_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rdx
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size reweave_call_on_stack, . - reweave_call_on_stack
)");

namespace reweave::engine {
namespace {

constexpr std::size_t kStackPage = 4096;
/// Wider than a thread's one page, since a large frame can step over that.
constexpr std::size_t kGuardBytes = 16 * kStackPage;
constexpr std::size_t kSecondStackBytes = std::size_t{256} << 10;
constexpr std::string_view kSystemCallInstruction = "\x0f\x05";

constinit std::uintptr_t next_stack = kStacksAddress;

bool map_pages(std::uintptr_t low, std::size_t bytes) {
  return raw_syscall(SYS_mmap, low, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_FIXED_NOREPLACE, -1,
                     0) >= 0;
}

/// Whether the frames of the engine, and of the runtimes that it has called, take at least `excess` bytes of
/// the stack that has just faulted.
bool engine_takes(std::size_t excess, const Fiber& fiber) {
  struct Walk {
    std::size_t excess;
    StackRange stack;
    std::uintptr_t position = 0;  ///< Of the last frame. 0 until the handler's own have been passed.
    CodeOwner owner = CodeOwner::runtime;
    std::size_t runtime_bytes = 0;  ///< Since the last frame of another owner.
    std::size_t engine_bytes = 0;
    bool has_met_program = false;
  } walk{excess, {fiber.stack_low, fiber.stack_high - fiber.stack_low}};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<Walk*>(data);
        const std::uintptr_t position = _Unwind_GetCFA(context);
        if (!found.stack.holds(position)) return found.position == 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
        const std::size_t bytes = found.position != 0 ? position - found.position : 0;
        if (found.owner == CodeOwner::engine) found.engine_bytes += found.runtime_bytes + bytes;
        found.runtime_bytes = found.owner == CodeOwner::runtime ? found.runtime_bytes + bytes : 0;
        int is_interrupted = 0;
        const std::uintptr_t code = _Unwind_GetIPInfo(context, &is_interrupted);
        found.position = position;
        found.owner = owner_of_code(is_interrupted != 0 ? code : code - 1);
        found.has_met_program |= code != 0 && found.owner == CodeOwner::program;
        return found.engine_bytes >= found.excess ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &walk);
  // The switch between fibers cannot be unwound.
  return walk.engine_bytes >= excess || !walk.has_met_program;
}

/// If the kernel finds no room for the frame of a trap, it drops the trap and sends a fault.
bool is_dropped_trap(const siginfo_t& fault, const greg_t* registers) {
  const auto* code = reinterpret_cast<const char*>(registers[REG_RIP]);
  return fault.si_code == SI_KERNEL && registers[REG_RCX] == registers[REG_RIP] &&
         owner_of_code(static_cast<std::uintptr_t>(registers[REG_RIP])) != CodeOwner::engine &&
         std::string_view(code - kSystemCallInstruction.size(), kSystemCallInstruction.size()) ==
             kSystemCallInstruction;
}

}  // namespace

std::uintptr_t map_stack(std::size_t bytes) {
  // The reserve and the guard are gaps: the kernel places nothing of its own accord in this part of the
  // address space.
  const std::uintptr_t low = next_stack + kGuardBytes + kStackReserveBytes;
  if (!map_pages(low, bytes)) return 0;
  next_stack = low + bytes;
  return low;
}

void shrink_stack(Fiber& fiber) {
  const std::uintptr_t low = std::exchange(fiber.stack_mapped, fiber.stack_limit / kStackPage * kStackPage);
  if (low < fiber.stack_mapped) raw_syscall(SYS_munmap, low, fiber.stack_mapped - low);
}

bool grow_stack_for_engine(const siginfo_t& fault, ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const bool is_trap = is_dropped_trap(fault, registers);
  if (!is_trap && fault.si_code != SEGV_MAPERR) return false;
  const auto position = static_cast<std::uintptr_t>(registers[REG_RSP]);
  const auto fibers = all_fibers();
  const auto found = std::ranges::find_if(
      fibers, [&](const Fiber* one) { return position >= one->stack_low && position < one->stack_high; });
  if (found == fibers.end()) return false;
  Fiber& fiber = **found;
  const auto trap_bytes = static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ));
  const std::uintptr_t wanted =
      is_trap ? position - kRedZoneBytes - trap_bytes : reinterpret_cast<std::uintptr_t>(fault.si_addr);
  const std::uintptr_t low = std::min(wanted, position - kRedZoneBytes) / kStackPage * kStackPage;
  if (low < fiber.stack_low || wanted >= fiber.stack_mapped) return false;
  if (!is_trap && wanted < position - kRedZoneBytes) return false;  // A wild pointer.
  if (position < fiber.stack_limit && !engine_takes(fiber.stack_limit - position, fiber)) return false;
  if (!map_pages(low, fiber.stack_mapped - low)) return false;
  fiber.stack_mapped = low;
  if (is_trap) registers[REG_RIP] -= std::ssize(kSystemCallInstruction);
  return true;
}

StackRange mapped_stack(const Fiber& fiber) {
  if (&fiber != &host_fiber()) return {fiber.stack_mapped, fiber.stack_high - fiber.stack_mapped};
  const std::uintptr_t top = first_stack_top();
  std::uintptr_t low = top / kStackPage * kStackPage;
  for (char is_resident = 0; raw_syscall(SYS_mincore, low - kStackPage, kStackPage, &is_resident) == 0;)
    low -= kStackPage;
  return {low, top - low};
}

StackRange second_stack(Fiber& fiber, bool make) {
  // glibc unwinds a cancelled thread by comparing addresses, and takes those just above the thread's own
  // stack for the innermost.
  if (make && fiber.second_stack == 0) fiber.second_stack = map_stack(kSecondStackBytes);
  return {fiber.second_stack, fiber.second_stack != 0 ? kSecondStackBytes : 0};
}

}  // namespace reweave::engine

#include "engine/platform/cycle_counter.h"

#include <sys/prctl.h>

#include "engine/platform/raw_syscall.h"
#include "engine/platform/signal_context.h"

namespace reweave::engine {
namespace {

constexpr int kRdtscBytes = 2;
constexpr int kRdtscpBytes = 3;

/// 0 unless the next instruction is rdtsc or rdtscp.
int length_of_counter_read(const ucontext_t& context) {
  const auto* code = reinterpret_cast<const unsigned char*>(instruction_pointer(context));
  if (code[0] != 0x0f) return 0;
  if (code[1] == 0x31) return kRdtscBytes;
  return code[1] == 0x01 && code[2] == 0xf9 ? kRdtscpBytes : 0;
}

}  // namespace

void set_cycle_counter_faults(bool faults) {
  raw_syscall(SYS_prctl, PR_SET_TSC, faults ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
}

bool cycle_counter_faults() {
  int mode = PR_TSC_ENABLE;
  raw_syscall(SYS_prctl, PR_GET_TSC, &mode);
  return mode == PR_TSC_SIGSEGV;
}

std::uint64_t real_cycle_count() { return __builtin_ia32_rdtsc(); }

bool is_cycle_counter_fault(const ucontext_t& context) {
  constexpr greg_t kGeneralProtection = 13;
  return context.uc_mcontext.gregs[REG_TRAPNO] == kGeneralProtection && is_at_cycle_counter_read(context);
}

bool is_at_cycle_counter_read(const ucontext_t& context) { return length_of_counter_read(context) != 0; }

void finish_cycle_counter_read(ucontext_t& context, std::uint64_t cycles) {
  greg_t* registers = context.uc_mcontext.gregs;
  const int length = length_of_counter_read(context);
  registers[REG_RAX] = static_cast<greg_t>(cycles & 0xffffffff);
  registers[REG_RDX] = static_cast<greg_t>(cycles >> 32);
  if (length == kRdtscpBytes) registers[REG_RCX] = 0;  // The CPU's number.
  registers[REG_RIP] += length;
}

}  // namespace reweave::engine

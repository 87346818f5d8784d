#include "engine/platform/detour.h"

#include <cpuid.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstring>

#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

/// Aligned, so that a return address leads to it.
struct alignas(128) Stub {
  std::array<std::uint8_t, 80> code;
  void (*entry)();
  DetourHandler handler;
  void* owner;
  std::uintptr_t end;
};
static_assert(sizeof(Stub) == 128 && offsetof(Stub, end) == 104);

/// What `enter_from_stub` has pushed.
struct StubCall {
  GeneralRegisters registers;
  std::uintptr_t end;  ///< Unwinders take it for the return address.
  std::uint64_t flags;
  std::uintptr_t return_address;
};

[[gnu::visibility("hidden")]] void enter_from_stub() asm("reweave_enter_from_stub");
[[gnu::visibility("hidden"), gnu::used]] void serve_stub(const StubCall& call) asm("reweave_serve_stub");

/// A debugger keeps its own copy of the byte under each breakpoint. It stops here, and exchanges the bytes
/// itself.
extern "C" [[gnu::visibility("default"), gnu::noinline]] void reweave_probe_patch(std::uintptr_t address,
                                                                                  std::uint8_t* bytes,
                                                                                  std::size_t size) {
  asm volatile("" : : "r"(address), "r"(bytes), "r"(size) : "memory");
}

}  // namespace reweave::engine

// The stub has stepped over the 128 bytes that a function may use below its stack pointer. The mask of
// `xsave` selects the x87, SSE, AVX, AVX-512 and APX registers, which take 2,688 bytes. Its header, 64 bytes
// from 512 on, must start as zeros. C++ code expects an empty x87 stack and a clear direction flag.
asm(R"(
  .text
  .globl reweave_enter_from_stub
  .hidden reweave_enter_from_stub
  .type reweave_enter_from_stub, @function
reweave_enter_from_stub:
  .cfi_startproc
  .cfi_undefined %rip
  pushfq
  push %rax
  .irp name, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax
  push %\name
  .endr
  lea 280(%rsp), %rax
  mov %rax, 32(%rsp)
  mov 144(%rsp), %rax
  and $-128, %rax
  mov 104(%rax), %rax
  mov %rax, 128(%rsp)
  mov %rsp, %rbp
  .cfi_def_cfa %rbp, 280
  .set .Lreweave_slot, -280
  .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, rip
  .ifnc \name, rsp
  .cfi_offset %\name, .Lreweave_slot
  .endif
  .set .Lreweave_slot, .Lreweave_slot + 8
  .endr
  sub $2688, %rsp
  and $-64, %rsp
  xor %edx, %edx
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
  mov %rdx, \offset(%rsp)
  .endr
  mov $0x800e7, %eax
  xsave64 (%rsp)
  emms
  cld
  mov %rbp, %rdi
  call reweave_serve_stub
  xor %edx, %edx
  mov $0x800e7, %eax
  xrstor64 (%rsp)
  mov %rbp, %rsp
  .cfi_undefined %rip
  .cfi_def_cfa_register %rsp
  pop %rax; pop %rcx; pop %rdx; pop %rbx; pop %rbp; pop %rbp; pop %rsi; pop %rdi
  pop %r8; pop %r9; pop %r10; pop %r11; pop %r12; pop %r13; pop %r14; pop %r15
  lea 8(%rsp), %rsp
  popfq
  ret
  .cfi_endproc
  .size reweave_enter_from_stub, . - reweave_enter_from_stub
)");

namespace reweave::engine {
namespace {

constexpr std::uintptr_t kCodePage = 4096;
constexpr std::size_t kStubsInChunk = 2048;
constexpr std::size_t kChunkBytes = kStubsInChunk * sizeof(Stub);

/// Stubs keep this far from their code, where neither the heap nor the program's mappings come for long.
constexpr std::uintptr_t kStubDistance = std::uintptr_t{1} << 30;
constexpr std::uintptr_t kStubDistanceSlack = kStubDistance / 2;

/// Each page of relays makes a fork some microseconds slower. The executable's sites come first.
constexpr std::size_t kMostRelayPages = 32;
/// jmp *0(%rip), and the address that it reads.
struct [[gnu::packed]] alignas(16) Relay {
  std::array<std::uint8_t, 6> jump{0xff, 0x25};
  const Stub* target = nullptr;
};
constexpr std::size_t kRelaysInChunk = kCodePage / sizeof(Relay);

constexpr std::uint8_t kJumpOpcode = 0xe9;
constexpr std::size_t kJumpBytes = 5;
constexpr std::uint8_t kNoOperation = 0x90;
constexpr std::uint8_t kBreakpoint = 0xcc;
constexpr std::uint8_t kIdlePrefix = 0x2e;
constexpr std::uint8_t kHalt = 0xf4;

// The parts of a stub's code. A muted stub goes straight to a second copy, which calls nothing.
constexpr std::size_t kCopyAt = 21;
constexpr std::size_t kSecondCallAt = kCopyAt + kLongestInstruction;
constexpr std::size_t kMutedCopyAt = 60;
constexpr std::array<std::uint8_t, 2> kStartWithCall{0x66, kNoOperation};
constexpr std::array<std::uint8_t, 2> kStartMuted{0xeb, kMutedCopyAt - 2};

/// Writes machine code that is to run at `address`.
class Assembler {
 public:
  Assembler(std::span<std::uint8_t> out, std::uintptr_t address) : out_(out), address_(address) {}

  [[nodiscard]] bool all_in_reach() const { return all_in_reach_; }

  void put(std::span<const std::uint8_t> bytes) {
    std::ranges::copy(bytes, out_.subspan(size_).begin());
    size_ += bytes.size();
  }

  void pad_to(std::uint8_t byte, std::size_t size) {
    while (size_ < size) out_[size_++] = byte;
  }

  void jump(std::uintptr_t target) {
    put(std::array<std::uint8_t, kJumpBytes>{kJumpOpcode});
    point(size_ - sizeof(std::int32_t), target);
  }

  /// lea -128(%rsp), %rsp; call *slot(%rip); lea 128(%rsp), %rsp
  void call_through(const void* slot) {
    put(std::to_array<std::uint8_t>({0x48, 0x8d, 0x64, 0x24, 0x80, 0xff, 0x15, 0, 0, 0, 0}));
    point(size_ - sizeof(std::int32_t), reinterpret_cast<std::uintptr_t>(slot));
    put(std::to_array<std::uint8_t>({0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0}));
  }

  void copy(const Instruction& instruction, std::uintptr_t original) {
    put(std::span(instruction.bytes).first(instruction.length));
    if (instruction.operand.relative_at == 0) return;
    point(size_ - instruction.length + instruction.operand.relative_at,
          original + instruction.length + instruction.operand.displacement);
  }

 private:
  /// Fills in the displacement of the instruction that was written last.
  void point(std::size_t offset, std::uintptr_t target) {
    const auto distance = static_cast<std::int64_t>(target - (address_ + size_));
    const auto narrow = static_cast<std::int32_t>(distance);
    all_in_reach_ = all_in_reach_ && narrow == distance;
    std::memcpy(&out_[offset], &narrow, sizeof narrow);
  }

  std::span<std::uint8_t> out_;
  std::uintptr_t address_;
  std::size_t size_ = 0;
  bool all_in_reach_ = true;
};

long map_code(std::uintptr_t begin, std::size_t bytes) {
  return raw_syscall(SYS_mmap, begin, bytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

/// Whether the instruction before may be a branch over this one's prefix, which would land in a jump's
/// middle.
bool may_be_entered_after_prefix(std::uintptr_t address) {
  const auto* code = reinterpret_cast<const std::uint8_t*>(address);
  return address % kCodePage < 2 || (code[-2] >> 4 == 0x7 && code[-1] == 1);
}

}  // namespace

void serve_stub(const StubCall& call) {
  const std::size_t offset = call.return_address % sizeof(Stub);
  const auto& stub = *reinterpret_cast<const Stub*>(call.return_address - offset);
  stub.handler(stub.owner, call.registers, offset > kCopyAt);
}

bool can_make_detours() {
  std::array<unsigned, 4> words{};
  return __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]) != 0 && (words[2] & bit_OSXSAVE) != 0;
}

Stub* StubPool::take_near(std::uintptr_t address) {
  const auto has_room = [address](const Chunk& chunk) {
    const std::uintptr_t distance = std::max(chunk.begin, address) - std::min(chunk.begin, address);
    return chunk.used < kStubsInChunk && distance < kStubDistance + kStubDistanceSlack;
  };
  Chunk* chunk = std::ranges::find_if(chunks_, has_room);
  // An executable that is not position-independent has no room below it.
  const bool goes_below = address > 2 * kStubDistance;
  for (std::uintptr_t distance = kStubDistance; chunk == chunks_.end(); distance += kChunkBytes) {
    if (distance >= kStubDistance + kStubDistanceSlack - kChunkBytes) return nullptr;
    const std::uintptr_t begin =
        (goes_below ? address - distance : address + distance) / kChunkBytes * kChunkBytes;
    const long result = map_code(begin, kChunkBytes);
    if (result == -EEXIST) continue;
    if (result < 0) return nullptr;
    chunks_.push({begin, 0});
    chunk = &chunks_.back();
  }
  return reinterpret_cast<Stub*>(chunk->begin) + chunk->used++;
}

std::uintptr_t StubPool::make_relay(std::uintptr_t first, std::size_t reach, const Stub& stub) {
  constexpr int kMostTries = 4;
  Chunk* chunk = std::ranges::find_if(relays_, [=](const Chunk& known) {
    return known.used < kRelaysInChunk && known.begin - first < reach - kCodePage;
  });
  // A page in the middle is also in reach of the instructions on either side.
  std::uintptr_t page = (first + reach / 2) / kCodePage * kCodePage;
  for (int tries = 0; chunk == relays_.end(); ++tries, page += kCodePage) {
    const long result =
        tries < kMostTries && relays_.size() < kMostRelayPages ? map_code(page, kCodePage) : -ENOMEM;
    if (result == -EEXIST) continue;
    if (result < 0) return 0;
    relays_.push({page, 0});
    chunk = &relays_.back();
  }
  Relay* relay = reinterpret_cast<Relay*>(chunk->begin) + chunk->used++;
  *relay = {.target = &stub};
  return reinterpret_cast<std::uintptr_t>(relay);
}

void* StubPool::owner_at(std::uintptr_t address) const {
  const bool is_in_stub = std::ranges::any_of(
      chunks_, [address](const Chunk& chunk) { return address - chunk.begin < chunk.used * sizeof(Stub); });
  return is_in_stub ? reinterpret_cast<const Stub*>(address - (address % sizeof(Stub)))->owner : nullptr;
}

CodeWriter::CodeWriter(std::uintptr_t begin, std::uintptr_t end, int protection)
    : begin_(begin / kCodePage * kCodePage), size_(end - begin_), protection_(protection) {}

CodeWriter::~CodeWriter() {
  if (is_open_) raw_syscall(SYS_mprotect, begin_, size_, protection_);
}

bool CodeWriter::write(std::uintptr_t address, std::span<const std::uint8_t> bytes) {
  std::array<std::uint8_t, kLongestInstruction> copy{};
  std::ranges::copy(bytes, copy.begin());
  return exchange(address, std::span(copy).first(bytes.size()));
}

bool CodeWriter::exchange(std::uintptr_t address, std::span<std::uint8_t> bytes) {
  const std::span<std::uint8_t> code(reinterpret_cast<std::uint8_t*>(address), bytes.size());
  if (std::ranges::equal(code, bytes)) return true;
  if (code[0] == kBreakpoint) {
    reweave_probe_patch(address, bytes.data(), bytes.size());
    return true;
  }
  is_open_ = is_open_ || raw_syscall(SYS_mprotect, begin_, size_, protection_ | PROT_WRITE) == 0;
  if (is_open_) std::ranges::swap_ranges(bytes, code);
  return is_open_;
}

std::optional<Detour> Detour::make(StubPool& pool, std::uintptr_t address, const Instruction& instruction,
                                   DetourHandler handler, void* owner, bool runs_in_place) {
  Detour detour;
  detour.address_ = address;
  detour.instruction_ = instruction;
  detour.traps_ = runs_in_place || instruction.length < kJumpBytes || may_be_entered_after_prefix(address);
  detour.runs_in_place_ = runs_in_place;
  std::ranges::copy(instruction.bytes, detour.swapped_.begin());
  detour.swapped_[instruction.length] = kHalt;
  detour.stub_ = pool.take_near(address);
  if (detour.stub_ == nullptr) return std::nullopt;
  Stub& stub = *detour.stub_;
  stub = {{}, enter_from_stub, handler, owner, detour.end()};
  Assembler code(stub.code, reinterpret_cast<std::uintptr_t>(&stub));
  code.put(kStartWithCall);
  code.call_through(static_cast<const void*>(&stub.entry));
  if (runs_in_place) {
    code.jump(address);
  } else {
    code.copy(instruction, address);
  }
  code.pad_to(kNoOperation, kSecondCallAt);
  code.call_through(static_cast<const void*>(&stub.entry));
  code.jump(detour.end());
  code.copy(instruction, address);
  code.jump(detour.end());
  return code.all_in_reach() ? std::optional(detour) : std::nullopt;
}

void Detour::try_punning(StubPool& pool, std::span<const std::uint8_t> code) {
  const std::size_t length = instruction_.length;
  if (length < 3 || length >= kJumpBytes || code.size() < kJumpBytes || may_be_entered_after_prefix(address_))
    return;
  // Only the low bytes of the displacement are free to be chosen.
  const std::int32_t reach = 1 << (CHAR_BIT * (length - 1));
  std::int32_t displacement = 0;
  std::memcpy(&displacement, &code[1], sizeof displacement);
  const std::int64_t distance = displacement & -reach;
  // The heap grows upwards from the executable, and the program's mappings downwards from the libraries.
  if (distance < std::int64_t{kStubDistance} && -distance < std::int64_t{kStubDistance / 4}) return;
  // Under a debugger the relay is made all the same, or the program's mappings might lie elsewhere.
  const std::uintptr_t relay = pool.make_relay(address_ + kJumpBytes + distance, reach, *stub_);
  if (relay == 0 || runs_in_place_) return;
  relay_ = relay;
  traps_ = false;
}

bool Detour::puns_on(std::uintptr_t address) const { return relay_ != 0 && address < address_ + kJumpBytes; }

void Detour::stop_punning() {
  std::ranges::copy(kStartWithCall, stub_->code.begin());
  relay_ = 0;
  traps_ = true;
}

bool Detour::set_armed(CodeWriter& writer, bool is_armed) const {
  std::array<std::uint8_t, kLongestInstruction> bytes = instruction_.bytes;
  Assembler code(bytes, address_);
  if (is_armed && traps_) {
    code.pad_to(kIdlePrefix, instruction_.length - 1U);
    code.pad_to(kHalt, instruction_.length);
  } else if (is_armed && relay_ != 0) {
    code.jump(relay_);
  } else if (is_armed) {
    code.jump(reinterpret_cast<std::uintptr_t>(stub_));
    code.pad_to(kNoOperation, instruction_.length);
  }
  return writer.write(address_, std::span(bytes).first(instruction_.length));
}

void Detour::set_muted(CodeWriter& writer, bool is_muted) const {
  if (traps_) {
    set_armed(writer, !is_muted);
  } else {
    std::ranges::copy(is_muted ? kStartMuted : kStartWithCall, stub_->code.begin());
  }
}

bool Detour::enter_from_trap(ucontext_t& context) const {
  // The instruction's own fault can look the same. A breakpoint may cover the first byte.
  const std::span code(reinterpret_cast<const std::uint8_t*>(address_) + 1, instruction_.length - 1U);
  if (!traps_ || code.back() != kHalt || std::ranges::count(code, kIdlePrefix) != std::ssize(code) - 1)
    return false;
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(stub_);
  return true;
}

void Detour::swap_traps(CodeWriter& writer) {
  writer.exchange(address_, std::span(swapped_).first(instruction_.length));
  writer.exchange(end(), std::span(swapped_).subspan(instruction_.length, 1));
}

bool Detour::finish_in_place(ucontext_t& context) const {
  greg_t& code = context.uc_mcontext.gregs[REG_RIP];
  if (static_cast<std::uintptr_t>(code) != end()) return false;
  code = reinterpret_cast<greg_t>(&stub_->code[kSecondCallAt]);
  return true;
}

void Detour::leave_on_fault(ucontext_t& context) const {
  greg_t& code = context.uc_mcontext.gregs[REG_RIP];
  const std::uintptr_t offset = static_cast<std::uintptr_t>(code) - reinterpret_cast<std::uintptr_t>(stub_);
  if (offset == kCopyAt || offset == kMutedCopyAt) code = static_cast<greg_t>(address_);
}

}  // namespace reweave::engine

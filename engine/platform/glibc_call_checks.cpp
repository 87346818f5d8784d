#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <span>
#include <utility>

#include "engine/platform/glibc_checks.h"
#include "engine/platform/process_memory.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/real.h"
#include "engine/platform/signal_context.h"

/// A preloaded library may replace such a function, as eatmydata does fsync.
#define REWEAVE_OF_GLIBC(name) reinterpret_cast<decltype(&::name)>(find_in_glibc(#name))

namespace reweave::engine {
namespace {

/// What a trap sees of one system call.
struct SeenCall {
  long number = 0;
  std::uintptr_t instruction = 0;  ///< Its end, or 0 if the call was not made.
  bool can_cancel_anywhere = false;
};

/// Calls `action`, and traps the system call that it makes with that number.
SeenCall trap_call(long number, void (*action)()) {
  static SeenCall seen;  // A signal's handler can be given no argument.
  struct {
    void (*handler)(int, siginfo_t*, void*);
    std::uint64_t flags = SA_SIGINFO | kHasRestorer;
    void (*restorer)() = return_from_signal;
    std::uint64_t mask = 0;
  } ours{[](int /*signal*/, siginfo_t* /*info*/, void* data) {
    auto& context = *static_cast<ucontext_t*>(data);
    if (system_call_number(context) == seen.number)
      seen = {seen.number, instruction_pointer(context), is_at_cancellation_point({}, 0)};
    set_system_call_result(context,
                           plain_syscall(system_call_number(context), system_call_arguments(context)));
  }},
      theirs{};
  const std::uint64_t all_but_traps = ~(std::uint64_t{1} << (SIGSYS - 1));
  std::uint64_t mask = 0;
  const AddressRange engine = engine_library();
  seen = {number};
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_but_traps, &mask, sizeof mask);
  raw_syscall(SYS_rt_sigaction, SIGSYS, &ours, &theirs, sizeof mask);
  raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, engine.begin,
              engine.end - engine.begin, 0);
  action();
  raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
  raw_syscall(SYS_rt_sigaction, SIGSYS, &theirs, nullptr, sizeof mask);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  return seen;
}

bool find_cancellation_points(GlibcTraits& glibc) {
  int state = PTHREAD_CANCEL_ENABLE;
  REAL(pthread_setcancelstate)(PTHREAD_CANCEL_ENABLE, &state);
  const SeenCall first = trap_call(SYS_fsync, [] { REWEAVE_OF_GLIBC(fsync)(-1); });
  const SeenCall second = trap_call(SYS_fdatasync, [] { REWEAVE_OF_GLIBC(fdatasync)(-1); });
  const SeenCall other = trap_call(SYS_fchdir, [] { REWEAVE_OF_GLIBC(fchdir)(-1); });
  REAL(pthread_setcancelstate)(state, nullptr);
  if (first.instruction == 0 || other.instruction == 0) return false;
  if (first.can_cancel_anywhere) return second.can_cancel_anywhere && !other.can_cancel_anywhere;
  glibc.cancellable_call = first.instruction;
  return second.instruction == first.instruction && other.instruction != first.instruction;
}

/// The kernel refuses these flags, so no thread is started.
bool has_known_clone() {
  return is_in_clone(trap_call(SYS_clone, [] {
                       std::array<std::uintptr_t, 4> stack{};
                       REWEAVE_OF_GLIBC(clone)([](void* /*unused*/) { return 0; },
                                               stack.data() + stack.size(), CLONE_THREAD, nullptr);
                     }).instruction);
}

/// The vDSO's generator makes the call too, but only to seed itself, and then not again at once.
bool draws_by_system_call() {
  const auto draw = [] {
    char byte = 0;
    [[maybe_unused]] const ssize_t size = REWEAVE_OF_GLIBC(getrandom)(&byte, 1, GRND_INSECURE);
  };
  draw();
  return trap_call(SYS_getrandom, draw).instruction != 0;
}

/// The size of the state that the vDSO's getrandom needs for each thread. It is the first of 16 words that
/// this special call gives: see vgetrandom_opaque_params in <linux/random.h>.
std::uint32_t vdso_state_bytes() {
  const link_map* vdso = find_exporter("__vdso_getrandom");
  if (vdso == nullptr) return 0;
  const auto ask = reinterpret_cast<long (*)(void*, std::size_t, unsigned, void*, std::size_t)>(
      find_export(*vdso, "__vdso_getrandom"));
  std::array<std::uint32_t, 16> parameters{};
  return ask(nullptr, 0, 0, parameters.data(), ~std::size_t{0}) == 0 ? parameters[0] : 0;
}

/// The variables that start as zero. They end glibc's mapping, after the part that comes from the file.
std::span<std::uint32_t> zeroed_words_of_glibc() {
  dl_find_object glibc{};
  _dl_find_object(find_in_glibc("getrandom"), &glibc);
  const auto* const start = static_cast<const char*>(glibc.dlfo_map_start);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(start);
  std::size_t bytes = 0;
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(start + header.e_phoff), header.e_phnum)) {
    if (segment.p_type == PT_LOAD) bytes = segment.p_memsz - segment.p_filesz;
  }
  const std::size_t count = bytes / sizeof(std::uint32_t);
  return {static_cast<std::uint32_t*>(glibc.dlfo_map_end) - count, count};
}

/// From 2.41 on, arc4random and mkstemp draw from the vDSO, where no trap sees it. glibc keeps the size of
/// that state in a private variable, and makes system calls if it is 0. The variable is the one of that value
/// whose clearing has that effect.
bool stop_drawing_from_vdso() {
  if (draws_by_system_call()) return true;
  const std::uint32_t bytes = vdso_state_bytes();
  if (bytes == 0) return false;
  for (std::uint32_t& word : zeroed_words_of_glibc()) {
    if (word != bytes) continue;
    word = 0;
    if (draws_by_system_call()) return true;
    word = bytes;
  }
  return false;
}

}  // namespace

std::optional<Text> check_glibc_calls(GlibcTraits& glibc) {
  const int saved_errno = errno;
  if (!find_cancellation_points(glibc)) return unsupported_glibc("cancellation points");
  if (!has_known_clone()) return unsupported_glibc("calls of clone");
  if (!stop_drawing_from_vdso()) return unsupported_glibc("random numbers");
  errno = saved_errno;
  return std::nullopt;
}

}  // namespace reweave::engine

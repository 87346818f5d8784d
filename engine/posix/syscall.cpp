// Interposes syscall(), through which libstdc++ and others reach futexes.
#include <linux/futex.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "engine/core/raw_syscall.h"
#include "engine/core/real.h"
#include "engine/posix/deadline.h"
#include "engine/sync/futex.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

using Words = std::array<long, 6>;

long pass_on(long number, const Words& w) { return raw_syscall(number, w[0], w[1], w[2], w[3], w[4], w[5]); }

long futex(Task& task, const Words& words, Code code) {
  const auto* word = reinterpret_cast<const std::uint32_t*>(words[0]);
  const int command = static_cast<int>(words[1]) & FUTEX_CMD_MASK;
  const auto value = static_cast<std::uint32_t>(words[2]);
  const bool masked = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const auto mask = masked ? static_cast<std::uint32_t>(words[5]) : ~0U;
  if (mask == 0) return -EINVAL;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    return futex_wake(task, word, static_cast<std::uint32_t>(std::max(static_cast<int>(value), 1)), mask,
                      code);
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return pass_on(SYS_futex, words);
  VirtualTime deadline = kNever;
  if (const auto* time = reinterpret_cast<const timespec*>(words[3])) {
    if (time->tv_sec < 0 || !has_valid_nanoseconds(*time)) return -EINVAL;
    deadline = masked ? deadline_at(*time) : deadline_after(*time);
  }
  return futex_wait(task, word, value, mask, code, deadline);
}

}  // namespace

REWEAVE_INTERPOSER long syscall(long number, ...) noexcept {
  Words words{};
  va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  Task* task = current_task();
  const long result =
      task != nullptr && number == SYS_futex ? futex(*task, words, REWEAVE_CALLER) : pass_on(number, words);
  return result < 0 && result > -4096 ? with_errno(static_cast<int>(-result)) : result;
}

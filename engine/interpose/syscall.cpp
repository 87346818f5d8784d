// Interposes syscall(), through which libstdc++ and others reach futexes.
#include <unistd.h>

#include <cstdarg>

#include "engine/interpose/call.h"
#include "engine/kernel/dispatch/cloning.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER long syscall(long number, ...) noexcept {
  CallWords words{};
  va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  Task* task = current_task();
  // These need the registers of a trap, which glibc's own function makes.
  if (task == nullptr || makes_process_or_thread(number))
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  return to_glibc(dispatch({*task, number, words, REWEAVE_CALLER}));
}

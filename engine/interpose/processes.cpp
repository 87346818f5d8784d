// Interposes fork, waiting for a child, and exec, through which a wrapper must pass the engine on.
#include <sys/wait.h>
#include <unistd.h>

#include "engine/core/scheduler.h"
#include "engine/interpose/call.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/process/wrappers.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER pid_t fork() noexcept {
  Task* task = current_task();
  if (task == nullptr || !controls_children()) return REAL(fork)();
  perform(*task, {Op::fork, nullptr, REWEAVE_CALLER});
  const pid_t child = REAL(fork)();
  if (child > 0) perform(*task, {Op::spawn, nullptr, REWEAVE_CALLER});
  return child;
}

REWEAVE_INTERPOSER pid_t waitpid(pid_t child, int* status, int options) {
  REWEAVE_SYSTEM_CALL(waitpid, (child, status, options), SYS_wait4, child, status, options);
}

REWEAVE_INTERPOSER int execve(const char* path, char* const* arguments, char* const* variables) noexcept {
  return REAL(execve)(path, arguments, CarriedVariables(variables, role() == Role::native).get());
}

REWEAVE_INTERPOSER int execv(const char* path, char* const* arguments) noexcept {
  return execve(path, arguments, environ);
}

REWEAVE_INTERPOSER int execvp(const char* file, char* const* arguments) noexcept {
  return execvpe(file, arguments, CarriedVariables(environ, role() == Role::native).get());
}

#include "engine/kernel/process/wrappers.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "engine/base/environment.h"
#include "engine/core/ending.h"
#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/time/cycles.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/sanitizers.h"

namespace reweave::engine {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";
constexpr std::array kCarriedVariables{kCommandVariable,      kTestVariable,          kSkipVariable,
                                       kCpusVariable,         kSanitizerVariables[0], kSanitizerVariables[1],
                                       kSanitizerVariables[2]};

}  // namespace

struct WrapperFiles {
  std::array<int, 3> streams{-1, -1, -1};
  int supervisor = -1;
};

namespace {

WrapperFiles& wrapper_files() { return *worker.wrapper_files; }

/// "NAME=VALUE" as the process got it, or null.
char* original_entry(std::string_view name) {
  char* value = find_variable(original_variables(), name);
  return value != nullptr ? value - name.size() - 1 : nullptr;
}

/// Those that the program has not redirected itself.
void restore_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const Description* description = describe(fd);
    if (description == nullptr || !(description->is_standard_input || is_captured_output(*description)))
      continue;
    const int original = wrapper_files().streams[static_cast<std::size_t>(fd)];
    if (description->is_standard_input)
      raw_syscall(SYS_lseek, original, raw_syscall(SYS_lseek, fd, 0, SEEK_CUR), SEEK_CUR);
    raw_syscall(SYS_dup2, original, fd);
  }
}

std::vector<char*> without_scratch_folder(char* const* variables) {
  std::vector<char*> list;
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    char* entry = *variables;
    for (const std::string_view name : {"TMPDIR", "TEST_TMPDIR"}) {
      const char* scratch_entry = scratch_variable(name);
      if (scratch_entry != nullptr && std::string_view(*variables) == scratch_entry)
        entry = original_entry(name);
    }
    if (entry != nullptr) list.push_back(entry);
  }
  list.push_back(nullptr);
  return list;
}

[[noreturn]] void go_on_as_wrapper(const Call& call) {
  const Uncontrolled uncontrolled;
  const RealCycleCounter real;
  char* const position = find_variable(original_variables(), kCommandVariable);
  *position = std::max(*position, raw(Position::only));
  const std::vector<char*> own = without_scratch_folder(call.get<char* const*>(2));
  const CarriedVariables variables(own.data(), true);
  restore_streams();
  raw_syscall(SYS_dup2, wrapper_files().supervisor, kSupervisorDescriptor);
  add_trait(trait::kWrapper);
  lane().phase = Phase::native;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &thread_state(call.task).blocked, nullptr, sizeof(SignalSet));
  const long error = raw_syscall(SYS_execve, call.words[0], call.words[1], variables.get());
  lane().phase = Phase::running;
  refuse(Message(Topic::exec_failed, call.get<const char*>(0), strerrordesc_np(static_cast<int>(-error))));
}

}  // namespace

CarriedVariables::CarriedVariables(char* const* variables, bool is_wrapper) : given_(variables) {
  if (!is_wrapper) return;
  const char* preloaded = find_variable(variables, kPreload);
  const bool loads_engine =
      preloaded != nullptr && std::string_view(preloaded).find("libreweave.so") != std::string_view::npos;
  const auto is_missing = [&](std::string_view name) {
    return original_entry(name) != nullptr && find_variable(variables, name) == nullptr;
  };
  // A shell calls exec after vfork, where it must not allocate.
  if (loads_engine && std::ranges::none_of(kCarriedVariables, is_missing)) return;

  for (char* const* entry = variables; entry != nullptr && *entry != nullptr; ++entry) {
    if (loads_engine || !defines(*entry, kPreload)) list_.push_back(*entry);
  }
  for (const std::string_view name : kCarriedVariables) {
    if (is_missing(name)) list_.push_back(original_entry(name));
  }
  if (!loads_engine) {
    Dl_info engine{};
    dladdr(&worker, &engine);
    preload_.append(kPreload).append("=").append(engine.dli_fname);
    if (preloaded != nullptr) preload_.append(":").append(preloaded);
    list_.push_back(preload_.data());
  }
  list_.push_back(nullptr);
}

void keep_wrapper_files() {
  if (!is_supervisors_socket(kSupervisorDescriptor)) return;
  wrapper_files() = {
      {hidden_duplicate(STDIN_FILENO), hidden_duplicate(STDOUT_FILENO), hidden_duplicate(STDERR_FILENO)},
      hidden_duplicate(kSupervisorDescriptor)};
  raw_syscall(SYS_close, kSupervisorDescriptor);
}

long replace_program(const Call& call) {
  const char* path = call.get<const char*>(0);
  struct stat target{};
  if (const long error = raw_syscall(SYS_stat, path, &target); error != 0) return error;
  if (!S_ISREG(target.st_mode) || raw_syscall(SYS_access, path, X_OK) != 0) return -EACCES;
  if (lane().outcome.has(trait::kStartedThread | trait::kStartedChild) || !bubble().whole_program ||
      !is_supervisors_socket(wrapper_files().supervisor)) {
    end_run_here(Ending::escaped, Message(Topic::exec_in_bubble, path));
  }
  go_on_as_wrapper(call);
}

/// A child that lives on would keep a pipe of the wrapper's open.
void close_wrapper_files() {
  if (!is_supervisors_socket(wrapper_files().supervisor)) return;
  for (const int fd : wrapper_files().streams) raw_syscall(SYS_close, fd);
  raw_syscall(SYS_close, wrapper_files().supervisor);
}

}  // namespace reweave::engine

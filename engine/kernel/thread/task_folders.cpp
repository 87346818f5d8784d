#include "engine/kernel/thread/task_folders.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <optional>
#include <string_view>

#include "engine/base/text.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/thread/threads.h"

namespace reweave::engine {
namespace {

/// Which argument is the path that the call looks up.
std::optional<std::size_t> looked_up_path(long number) {
  switch (number) {
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_readlink:
    case SYS_execve:
      return 0;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
      return 1;
    default:
      return std::nullopt;
  }
}

/// Opens a file that holds the task's name, as `comm` does.
long open_name(Task& task, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) end_as_unmodelled("a thread's `comm` file to name it");
  std::array<char, 16> name{};
  get_task_name(task, name.data());
  const Text line(name.data(), "\n");
  const long file = raw_syscall(SYS_memfd_create, "comm", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  raw_syscall(SYS_pwrite64, file, short_path(line), std::string_view(line).size(), 0);
  return file;
}

}  // namespace

long retry_in_task_folder(const Call& call, long (*serve)(const Call&)) {
  const std::optional<std::size_t> index = looked_up_path(call.number);
  if (!index || call.words[*index] == 0) return -ENOENT;
  std::string_view path = call.get<const char*>(*index);
  if (!path.starts_with("/proc/")) return -ENOENT;
  for (const Text& folder :
       {Text("/proc/self/task/"), Text("/proc/", own_process_id(), "/task/"), Text("/proc/")}) {
    if (!path.starts_with(folder)) continue;
    path.remove_prefix(std::string_view(folder).size());
    break;
  }
  int id = 0;
  const std::string_view rest(std::from_chars(path.begin(), path.end(), id).ptr, path.end());
  Task* task = task_with_thread_id(id);
  if (real_id_for(id) == id || !(rest.empty() || rest.starts_with('/'))) return -ENOENT;
  const bool is_thread = task != nullptr && is_local(*task) && task != main_task();
  if (task != nullptr && is_local(*task) && rest == "/comm" &&
      (call.number == SYS_open || call.number == SYS_openat))
    return open_name(*task, call.get<int>(*index + 1));
  const Text real_path(is_thread ? Text("/proc/thread-self") : Text("/proc/", real_id_for(id)),
                       rest.empty() ? "/" : rest.substr(0, 256));
  Call again = call;
  again.words[*index] = syscall_word(short_path(real_path));
  return serve(again);
}

}  // namespace reweave::engine

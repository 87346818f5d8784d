#include "engine/kernel/fs/own_files.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/scratch.h"

namespace reweave::engine {

struct FileWatchers {
  struct Instance {
    Description* description;
    int bytes_queued;
  };
  Vector<Instance> instances;
};

namespace {

/// The kernel's name for an open file has no symbolic link in it that could lead out of the folder.
bool is_own_file(long fd) {
  std::array<char, PATH_MAX> path;
  const long size =
      raw_syscall(SYS_readlink, short_path(Text("/proc/self/fd/", fd)), path.data(), path.size());
  return size > 0 && is_in_scratch_folder({path.data(), static_cast<std::size_t>(size)});
}

bool is_own_path(int folder, const char* path, int flags) {
  const long fd = raw_syscall(SYS_openat, folder, path, O_PATH | flags);
  if (fd < 0) return false;
  const bool is_own = is_own_file(fd);
  raw_syscall(SYS_close, fd);
  return is_own;
}

/// Whether the file is the run's own, or would be if it were made.
bool would_be_own(int folder, const char* path) {
  struct stat status{};
  if (raw_syscall(SYS_newfstatat, folder, path, &status, AT_SYMLINK_NOFOLLOW) != -ENOENT)
    return is_own_path(folder, path, 0);
  const std::string_view name = path;
  std::array<char, PATH_MAX> parent{'.'};
  if (const std::size_t end = name.rfind('/'); end != std::string_view::npos)
    name.copy(parent.data(), end + 1);
  return is_own_path(folder, parent.data(), 0);
}

}  // namespace

long sync_file(const Call& call) {
  if (call.number == SYS_sync_file_range && (call.words[1] < 0 || call.words[2] < 0)) return call.pass_on();
  const Description* description = describe(call.fd());
  const bool can_sync = description != nullptr && description->kind == FileKind::plain &&
                        (raw_syscall(SYS_fcntl, call.fd(), F_GETFL) & O_PATH) == 0;
  return can_sync && is_own_file(call.fd()) ? 0 : call.pass_on();
}

long open_in_kernel(const Call& call) {
  const std::size_t path = call.number == SYS_openat ? 1 : 0;
  const int sync_flags = call.get<int>(path + 1) & O_SYNC;
  if (sync_flags == 0 || !would_be_own(path == 1 ? call.fd() : AT_FDCWD, call.get<const char*>(path)))
    return call.pass_on();
  CallWords words = call.words;
  words[path + 1] &= ~O_SYNC;
  const long fd = pass_to_kernel(call.number, words);
  if (fd >= 0 && (words[path + 1] & O_PATH) == 0) describe(static_cast<int>(fd))->withheld_flags = sync_flags;
  return fd;
}

long get_file_flags(const Call& call) {
  const long flags = call.pass_on();
  const Description* description = find_description(call.fd());
  return flags >= 0 && description != nullptr ? flags | description->withheld_flags : flags;
}

long make_file_watcher(const Call& call) {
  const long fd = adopt(call, call.pass_on(), FileKind::file_events, "inotify");
  if (fd < 0) return fd;
  Description* description = find_description(static_cast<int>(fd));
  description->link->external |= worker.has_outside_threads;
  (*this_run().file_watchers).instances.push({description, 0});
  return fd;
}

long watch_file(const Call& call) {
  const long result = call.pass_on();
  const Description* watcher = result >= 0 ? describe(call.fd()) : nullptr;
  if (watcher == nullptr || watcher->link == nullptr) return result;
  // The events show the order of calls on different files, which do not conflict in the trace.
  add_trait(trait::kUnmodelledOrder);
  if (!is_own_path(AT_FDCWD, call.get<const char*>(1),
                   (call.get<unsigned>(2) & IN_DONT_FOLLOW) != 0 ? O_NOFOLLOW : 0))
    make_external(*watcher->link);
  return result;
}

void notice_file_events(Task& task) {
  const FileWatchers* watchers = this_run().file_watchers.if_made();
  if (watchers == nullptr) return;
  for (auto& [description, bytes_queued] : watchers->instances) {
    if (description->descriptors == 0 || is_external(*description)) continue;
    const int before = bytes_queued;
    run_in_holder(*description,
                  [count = &bytes_queued](int fd) { raw_syscall(SYS_ioctl, fd, FIONREAD, count); });
    if (bytes_queued <= before) continue;
    order_release(task, description->written);
    notify(task, *description->link);
  }
}

}  // namespace reweave::engine

#include "engine/kernel/fs/file_steps.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <functional>
#include <optional>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/platform/fiber.h"
#include "engine/platform/file_key.h"
#include "engine/platform/system_call_source.h"

namespace reweave::engine {

/// A file is known by the last part of its name until it is open, and then by its inode. The two share an
/// object where they can, so that a report shows one file. Files with one name in different folders share it
/// too, which only costs a search some runs.
struct FileObjects {
  Object* names = nullptr;
  Map<Object*> by_number;
  Map<Object*> by_name;
  Map<Object*> by_inode;  ///< See Description::file.
};

namespace {

struct SharedState : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
};

/// How a call's arguments name a file.
struct PathArgument {
  int folder;
  const char* path;
};

FileObjects& file_objects() { return *this_run().file_objects; }

Object& make_named_object(const Message& name) {
  Object& object = make_object<SharedState>(nullptr);
  add_note(NoteKind::object_name, name, {.object = object.id});
  return object;
}

Object& descriptor_numbers() {
  Object*& numbers = this_process().descriptor_numbers;
  if (numbers == nullptr) numbers = &make_named_object(Topic::descriptor_numbers);
  return *numbers;
}

/// Stands for a descriptor that is closed, or of which nothing is known.
Object& bare_number(int fd) {
  Object*& number = file_objects().by_number[static_cast<std::uint64_t>(fd)];
  if (number == nullptr) number = &make_named_object(Message(Topic::descriptor_number, fd));
  return *number;
}

std::string_view last_part(std::string_view path) {
  if (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) return path;
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path.size() > 1 ? path.substr(path.rfind('/') + 1) : path;
}

Object& file_called(std::string_view path) {
  const std::string_view name = last_part(path);
  Object*& file = file_objects().by_name[std::hash<std::string_view>()(name)];
  if (file == nullptr) file = &make_named_object(Message(Topic::file_name, name));
  return *file;
}

/// An object for what `fd` stands for, which `topic` names after the kernel's path for it.
Object& make_object_for(int fd, Topic topic) {
  std::array<char, PATH_MAX> path;
  const long size =
      raw_syscall(SYS_readlink, short_path(Text("/proc/self/fd/", fd)), path.data(), path.size());
  return make_named_object(
      Message(topic, last_part({path.data(), static_cast<std::size_t>(std::max(size, 0L))})));
}

Object& open_file_at(int fd, Description& description) {
  if (description.link != nullptr) return *description.link;
  if (description.open_file == nullptr)
    description.open_file = &make_object_for(fd, description.file != 0 ? Topic::open_file : Topic::file_name);
  return *description.open_file;
}

/// Only a regular file has contents that outlast the open file.
Object& contents_at(int fd, Description& description) {
  if (description.file == 0) return open_file_at(fd, description);
  Object*& file = file_objects().by_inode[description.file];
  if (file == nullptr) file = &make_object_for(fd, Topic::file_name);
  return *file;
}

/// Adds an object to the task's last step, unless the step says as much already.
void touch(Task& task, Object& object, Access access) {
  if (access != Access::none && (task.pending.object != &object || access_of(task.pending.op) < access))
    record_also(task, object, access);
}

void step_on_object(const Call& call, Op op, Object& object) {
  varies(Variation::files);
  ++this_run().steps_on_system_state;
  perform(call.task, {op, &object, call.code});
}

bool is_system_path(std::string_view path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/etc/", "/lib/", "/lib64/", "/proc/", "/sys/", "/usr/lib", "/usr/share/"});
  return std::ranges::any_of(kFolders, [path](std::string_view folder) { return path.starts_with(folder); });
}

bool is_made_by_runtime(const Call& call) {
  const SystemCallSource source = source_of_system_call(call.code);
  return source == SystemCallSource::loader || (source == SystemCallSource::other && has_sanitized_fibers());
}

/// glibc opens its own files, such as those of time zones and locales, in a way that is no cancellation
/// point.
bool is_lookup_of_runtime(const Call& call, std::string_view path) {
  return is_made_by_runtime(call) || (!call.cancellable && is_system_path(path));
}

/// Like describe(), but it leaves alone a pipe or a socket from outside, which that would give a link.
Description* describe_if_plain(int fd) {
  if (Description* known = find_description(fd)) return known;
  struct stat status{};
  const bool is_plain =
      raw_syscall(SYS_fstat, fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
  return is_plain ? describe(fd) : nullptr;
}

/// What a call on a descriptor does.
struct DescriptorUse {
  Op op{};
  Access open_file = Access::read;  ///< Of the offset and the flags.
  Access names = Access::none;
  /// A pipe, a socket or the like gets this step too. Most calls on those make steps of their own.
  bool concerns_links = false;
};

bool step_on_descriptor(const Call& call, int fd, const DescriptorUse& use) {
  const bool moves_bytes = use.op == Op::read_file || use.op == Op::write_file;
  const auto look = [&] { return moves_bytes ? describe(fd) : describe_if_plain(fd); };
  Description* description = look();
  if (description != nullptr && (description->is_of_runtime || is_captured_output(*description)))
    return false;
  if (is_made_by_runtime(call)) return false;
  if ((description != nullptr ? description->link : closed_link(fd)) != nullptr && !use.concerns_links)
    return true;
  step_on_object(call, use.op, description != nullptr ? contents_at(fd, *description) : bare_number(fd));
  // Another task may have closed it meanwhile, and the number may stand for something else by now.
  description = look();
  if (description == nullptr) {
    touch(call.task, descriptor_numbers(), Access::read);
    return true;
  }
  Object& contents = contents_at(fd, *description);
  touch(call.task, contents, access_of(use.op));
  touch(call.task, open_file_at(fd, *description), use.open_file);
  if (use.names != Access::none) touch(call.task, file_names(), use.names);
  if (use.op == Op::write_file) order_release(call.task, contents.order);
  if (use.op == Op::read_file) order_acquire(call.task, contents.order);
  return !is_captured_output(*description);
}

/// The result of stat, with which the kernel also says whether the path can be read.
long look_up(PathArgument argument, struct stat& status) {
  return raw_syscall(SYS_newfstatat, argument.folder, argument.path, &status, 0);
}

bool is_readable_after(long lookup) { return lookup == 0 || lookup == -ENOENT; }

/// Adds the regular file that a path leads to just now. Returns whether anything is there.
bool touch_file_at(Task& task, PathArgument argument, Access access) {
  struct stat status{};
  if (look_up(argument, status) != 0) return false;
  order_acquire(task, file_called(argument.path).order);
  if (!S_ISREG(status.st_mode)) return true;
  Object& named = file_called(argument.path);
  Object*& file = file_objects().by_inode[file_key(status)];
  if (file == nullptr) file = &named;
  touch(task, *file, access);
  return true;
}

/// `op` is Op::stat or Op::change_file.
bool step_on_path(const Call& call, PathArgument argument, Op op) {
  struct stat status{};
  const bool is_readable = argument.path != nullptr && is_readable_after(look_up(argument, status));
  // This is how glibc makes fstat and futimens.
  if (argument.folder != AT_FDCWD && (argument.path == nullptr || (is_readable && *argument.path == '\0')))
    return step_on_descriptor(call, argument.folder, {.op = op, .names = access_of(op)});
  if (is_readable && is_lookup_of_runtime(call, argument.path)) return false;
  step_on_object(call, op, is_readable ? file_called(argument.path) : file_names());
  touch(call.task, file_names(), access_of(op));
  touch_file_at(call.task, argument, access_of(op));
  return true;
}

std::optional<PathArgument> opened_path(const Call& call) {
  if (call.number == SYS_openat) return PathArgument{call.fd(), call.get<const char*>(1)};
  if (call.number != SYS_open && call.number != SYS_creat) return std::nullopt;
  return PathArgument{AT_FDCWD, call.get<const char*>(0)};
}

int open_flags(const Call& call) {
  return call.number == SYS_creat ? O_CREAT | O_WRONLY | O_TRUNC
                                  : call.get<int>(call.number == SYS_openat ? 2 : 1);
}

bool step_before_opening(const Call& call, PathArgument argument) {
  // open_file makes the step of a call that may change a name.
  if ((open_flags(call) & (O_CREAT | O_TRUNC)) != 0) return true;
  struct stat status{};
  const bool is_readable = is_readable_after(look_up(argument, status));
  if (is_readable && is_lookup_of_runtime(call, argument.path)) return false;
  step_on_object(call, Op::open_file, is_readable ? file_called(argument.path) : file_names());
  touch(call.task, file_names(), Access::read);
  return true;
}

bool step_before_numbering(const Call& call) {
  if (is_made_by_runtime(call)) return false;
  step_on_object(call, Op::new_descriptor, descriptor_numbers());
  // Captured output is written without a step, so its order with a redirection is not traced.
  const Description* replaced =
      call.number == SYS_dup2 || call.number == SYS_dup3 ? describe_if_plain(call.get<int>(1)) : nullptr;
  return call.number != SYS_close_range && (replaced == nullptr || !is_captured_output(*replaced));
}

std::optional<DescriptorUse> use_of_flags(const Call& call) {
  constexpr DescriptorUse kGet{.op = Op::control_file, .concerns_links = true};
  constexpr DescriptorUse kSet{.op = Op::control_file, .open_file = Access::write, .concerns_links = true};
  // For these, a link has a step already.
  constexpr DescriptorUse kSetOnFile{.op = Op::control_file, .open_file = Access::write};
  const auto request = call.get<unsigned>(1);
  if (call.number == SYS_setsockopt) return kSet;
  if (call.number == SYS_ioctl) {
    if (request == FIOCLEX || request == FIONCLEX) return kSet;
    return request == FIONBIO || request == FIONREAD ? std::optional(kSetOnFile) : std::nullopt;
  }
  if (request == F_GETFD || request == F_GETFL) return kGet;
  if (request == F_SETFD) return kSet;
  return request == F_SETFL ? std::optional(kSetOnFile) : std::nullopt;
}

/// For a call whose first argument is the descriptor.
std::optional<DescriptorUse> use_of_descriptor(const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
      return DescriptorUse{Op::read_file, Access::write};
    case SYS_pread64:
    case SYS_preadv:
      return DescriptorUse{Op::read_file};
    case SYS_getdents:
    case SYS_getdents64:
      return DescriptorUse{Op::read_file, Access::write, Access::read};
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
      return DescriptorUse{Op::write_file, Access::write};
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_ftruncate:
    case SYS_fallocate:
      return DescriptorUse{Op::write_file};
    case SYS_lseek:
      return DescriptorUse{Op::seek, Access::write};
    case SYS_fstat:
      return DescriptorUse{.op = Op::stat, .names = Access::read};
    case SYS_fchmod:
    case SYS_fchown:
      return DescriptorUse{.op = Op::change_file, .names = Access::write};
    case SYS_close:
      return DescriptorUse{Op::close_file, Access::none};
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_setsockopt:
      return use_of_flags(call);
    default:
      return std::nullopt;
  }
}

bool step_before_call_by_path(const Call& call) {
  const PathArgument first{AT_FDCWD, call.get<const char*>(0)};
  const PathArgument second{call.fd(), call.get<const char*>(1)};
  switch (call.number) {
    case SYS_access:
    case SYS_getxattr:
    case SYS_lgetxattr:
    case SYS_listxattr:
    case SYS_llistxattr:
    case SYS_lstat:
    case SYS_readlink:
    case SYS_stat:
    case SYS_statfs:
      return step_on_path(call, first, Op::stat);
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_newfstatat:
    case SYS_readlinkat:
    case SYS_statx:
      return step_on_path(call, second, Op::stat);
    case SYS_chmod:
    case SYS_chown:
    case SYS_lchown:
    case SYS_mknod:
    case SYS_truncate:
    case SYS_utime:
    case SYS_utimes:
      return step_on_path(call, first, Op::change_file);
    case SYS_fchmodat:
    case SYS_fchownat:
    case SYS_mknodat:
    case SYS_utimensat:
      return step_on_path(call, second, Op::change_file);
    // change_path makes their step.
    case SYS_link:
    case SYS_linkat:
    case SYS_mkdir:
    case SYS_mkdirat:
    case SYS_rename:
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_rmdir:
    case SYS_symlink:
    case SYS_symlinkat:
    case SYS_unlink:
    case SYS_unlinkat:
      return true;
    // The working directory is not traced, but a task can be overtaken before it changes it.
    case SYS_chdir:
      step_on_path(call, first, Op::change_file);
      return false;
    default:
      return false;
  }
}

/// Closing a file and using its number conflict through the open file, and so do making it and using it.
void note_new_descriptor(Task& task, int fd) {
  touch(task, descriptor_numbers(), Access::write);
  if (Description* description = describe_if_plain(fd))
    touch(task, open_file_at(fd, *description), Access::write);
}

/// The file system may give a new file the inode of a removed one, or not, so it must not get its object.
void note_empty_file(int fd, Object* named) {
  struct stat status{};
  if (raw_syscall(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode))
    file_objects().by_inode[file_key(status)] = named;
}

void note_opened(const Call& call, PathArgument argument, int fd) {
  const int flags = open_flags(call);
  const bool may_change = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY;
  if (!may_change && is_lookup_of_runtime(call, argument.path)) {
    if (Description* description = describe_if_plain(fd)) description->is_of_runtime = true;
    return;
  }
  // Those files are read without a step.
  if (may_change && is_system_path(argument.path)) add_trait(trait::kUnmodelledOrder);
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    note_empty_file(fd, nullptr);
  } else {
    touch_file_at(call.task, argument, (flags & O_TRUNC) != 0 ? Access::write : Access::read);
  }
  note_new_descriptor(call.task, fd);
}

}  // namespace

bool steps_on_files() { return bubble().tasks.size() > 1 && !settings().without.has(Variation::files); }

bool makes_descriptor(const Call& call) {
  switch (call.number) {
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_epoll_create:
    case SYS_epoll_create1:
    case SYS_eventfd:
    case SYS_eventfd2:
    case SYS_inotify_init:
    case SYS_inotify_init1:
    case SYS_memfd_create:
    case SYS_pidfd_open:
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_signalfd:
    case SYS_signalfd4:
    case SYS_socket:
    case SYS_socketpair:
    case SYS_timerfd_create:
      return true;
    case SYS_fcntl:
      return call.get<int>(1) == F_DUPFD || call.get<int>(1) == F_DUPFD_CLOEXEC;
    default:
      return false;
  }
}

bool step_before_file_call(const Call& call) {
  if (!steps_on_files()) return false;
  if (const std::optional<PathArgument> opened = opened_path(call)) return step_before_opening(call, *opened);
  if (makes_descriptor(call) || call.number == SYS_close_range) return step_before_numbering(call);
  if (const std::optional<DescriptorUse> use = use_of_descriptor(call))
    return step_on_descriptor(call, call.fd(), *use);
  // These are switch points too, but what they share is not all in the step.
  if (call.number == SYS_sendfile) {
    step_on_descriptor(call, call.fd(), {Op::write_file, Access::write});
  } else if (call.number == SYS_splice || call.number == SYS_copy_file_range) {
    step_on_descriptor(call, call.get<int>(2), {Op::write_file, Access::write});
  } else if (call.number == SYS_mmap && (call.get<int>(3) & MAP_ANONYMOUS) == 0) {
    step_on_descriptor(call, call.get<int>(4), {Op::read_file});
  }
  return step_before_call_by_path(call);
}

void note_file_result(const Call& call, long result) {
  if (!steps_on_files()) return;
  Task& task = call.task;
  const std::optional<PathArgument> opened = opened_path(call);
  if (result < 0) {
    if (result == -EBADF || result == -EMFILE) touch(task, descriptor_numbers(), Access::read);
  } else if (opened) {
    note_opened(call, *opened, static_cast<int>(result));
  } else if (call.number == SYS_pipe || call.number == SYS_pipe2 || call.number == SYS_socketpair) {
    note_new_descriptor(task, *call.get<const int*>(call.number == SYS_socketpair ? 3 : 0));
  } else if (makes_descriptor(call) || call.number == SYS_accept || call.number == SYS_accept4) {
    if (call.number == SYS_memfd_create) note_empty_file(static_cast<int>(result), nullptr);
    note_new_descriptor(task, static_cast<int>(result));
  }
}

void note_file_made(Task& task, int fd, const char* path) {
  if (!steps_on_files()) return;
  note_empty_file(fd, &file_called(path));
  note_name_changed(task, path);
}

void note_descriptor_closed(Task& task, Description* description) {
  if (!steps_on_files() || (description != nullptr && description->is_of_runtime)) return;
  touch(task, descriptor_numbers(), Access::write);
  if (description != nullptr && description->open_file != nullptr)
    touch(task, *description->open_file, Access::write);
}

void note_name_changed(Task& task, const char* path) {
  if (!steps_on_files()) return;
  if (is_system_path(path)) add_trait(trait::kUnmodelledOrder);
  Object& file = file_called(path);
  touch(task, file, Access::write);
  order_release(task, file.order);
}

void use_file_names(Task& task, Access access) {
  if (steps_on_files()) touch(task, file_names(), access);
}

std::uint32_t choose_for_file_system(const Call& call, Op op, ChoiceKind kind, std::uint32_t alternatives) {
  if (!varies(Variation::files)) return 0;
  if (!steps_on_files()) step_on_object(call, op, file_names());
  return choose(call.task, kind, alternatives);
}

Object& file_names() {
  Object*& names = file_objects().names;
  if (names == nullptr) names = &make_named_object(Topic::file_system);
  return *names;
}

}  // namespace reweave::engine

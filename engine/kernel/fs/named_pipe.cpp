#include "engine/kernel/fs/named_pipe.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <cerrno>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/fs/own_files.h"
#include "engine/kernel/fs/paths.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/random_uuid.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/platform/file_key.h"

namespace reweave::engine {
namespace {

/// All who open a FIFO share one description: what differs between them is kept by the kernel.
struct Fifo {
  Description* description = nullptr;
  TaskQueue openers;
  bool made_inside = false;
};

}  // namespace

struct NamedPipes {
  Map<Fifo*> fifos;
};

namespace {

NamedPipes& named_pipes() { return *this_run().named_pipes; }

/// A call's path and flags, whether or not it begins with a folder.
struct Target {
  explicit Target(const Call& call)
      : first(call.number == SYS_openat || call.number == SYS_mknodat ? 1 : 0),
        folder(first == 1 ? call.fd() : AT_FDCWD),
        path(call.get<const char*>(first)),
        flags(call.get<int>(first + 1)) {}

  /// Null unless the path names one.
  [[nodiscard]] Fifo* fifo() const {
    struct stat status{};
    if (raw_syscall(SYS_newfstatat, folder, path, &status, 0) != 0 || !S_ISFIFO(status.st_mode))
      return nullptr;
    // A pipe that is reached through /dev/fd or /dev/stdin is opened at once.
    struct statfs system{};
    if (raw_syscall(SYS_statfs, path, &system) == 0 && system.f_type == PIPEFS_MAGIC) return nullptr;
    Fifo*& found = named_pipes().fifos[file_key(status)];
    if (found == nullptr) found = &make_for_run<Fifo>();
    return found;
  }

  std::size_t first;
  int folder;
  const char* path;
  int flags;
};

/// Or had one. tee looks without taking anything, and gives 0 only at the end of the file.
bool has_writer(int fd) {
  if (ready_events(fd, POLLIN) != 0) return true;
  std::array<int, 2> ends{};
  if (raw_syscall(SYS_pipe2, ends.data(), 0) != 0) return true;
  const long result = raw_syscall(SYS_tee, fd, ends[1], 1, SPLICE_F_NONBLOCK);
  for (const int end : ends) raw_syscall(SYS_close, end);
  return result != 0;
}

class Opening final : public Outside {
 public:
  explicit Opening(const Target& target) : target_(target) {}
  ~Opening() {
    if (fd_ >= 0) raw_syscall(SYS_close, fd_);
  }
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;

  /// Without blocking, a reader's open succeeds at once, and a writer's fails until there is a reader.
  bool ready() override {
    if (fd_ == -ENXIO)
      fd_ = raw_syscall(SYS_openat, target_.folder, target_.path, target_.flags | O_NONBLOCK, 0);
    if ((target_.flags & O_NONBLOCK) != 0) return true;
    if (fd_ < 0) return fd_ != -ENXIO;
    return (target_.flags & O_ACCMODE) != O_RDONLY || has_writer(static_cast<int>(fd_));
  }

  void explain(const Task& task) override {
    add_note(NoteKind::waiting, Message(Topic::named_pipe_end, target_.path), {task.id});
    add_note(NoteKind::advice, Topic::named_pipe_advice);
  }

  long take() {
    if (fd_ >= 0) raw_syscall(SYS_fcntl, fd_, F_SETFL, target_.flags);
    return std::exchange(fd_, -ENXIO);
  }

 private:
  const Target& target_;
  long fd_ = -ENXIO;
};

long open_fifo(const Call& call, const Target& target, Fifo& fifo) {
  Task& task = call.task;
  if (fifo.description == nullptr) {
    Link& link = make_link(-1, target.path, call.code);
    link.external |= !fifo.made_inside;
    link.children_before = 0;
    fifo.description = &make_description(FileKind::pipe, link);
  }
  const Operation operation{Op::connect, fifo.description->link, call.code};
  perform(task, operation);
  Opening opening(target);
  for (bool is_first = true;; is_first = false) {
    const bool external = is_external(*fifo.description);
    bool ready = opening.ready();
    if (external) ready = observe(task, ready ? 1 : 0) != 0 && catch_up([&] { return opening.ready(); });
    if (ready || is_first) {
      for (Task* other = fifo.openers.front(); other != nullptr; other = other->next) wake(*other);
    }
    if (ready) break;
    record_failed_attempt(task);
    fifo.openers.push(task);
    const Woken woken = park_in_call(call, operation, {.outside = external ? &opening : nullptr});
    fifo.openers.remove(task);
    if (after_wait(call, woken) == -EINTR) return -EINTR;
  }
  const long fd = opening.take();
  if (fd >= 0) install(static_cast<int>(fd), *fifo.description);
  notify(task, *fifo.description->link);
  return fd;
}

}  // namespace

long open_file(const Call& call) {
  const Target target(call);
  if ((target.flags & (O_CREAT | O_TRUNC)) != 0) step_on_paths(call);
  Fifo* fifo = (target.flags & (O_PATH | O_DIRECTORY | O_EXCL)) == 0 ? target.fifo() : nullptr;
  if (fifo != nullptr) return open_fifo(call, target, *fifo);
  struct stat status{};
  const bool is_new = (target.flags & O_CREAT) != 0 && steps_on_files() &&
                      raw_syscall(SYS_newfstatat, target.folder, target.path, &status, 0) == -ENOENT;
  const long fd = open_in_kernel(call);
  if (fd != -EFAULT && (target.flags & (O_ACCMODE | O_CREAT)) != O_RDONLY)
    note_path_changed(target.folder, target.path, fd >= 0);
  if (fd < 0) return look_at_path(call, target.first, fd);
  if (is_new) note_file_made(call.task, static_cast<int>(fd), target.path);
  if (target.path == kUuidFile && settings().version >= 2) {
    describe(static_cast<int>(fd))->is_uuid = true;
  } else {
    note_file_opened(target.path);
  }
  note_if_file_is_new(static_cast<int>(fd), target.flags);
  return fd;
}

long make_node(const Call& call) {
  const long result = call.pass_on();
  if (result != -EFAULT) note_path_changed(Target(call).folder, Target(call).path, result == 0);
  if (Fifo* fifo = result == 0 ? Target(call).fifo() : nullptr) *fifo = {.made_inside = true};
  return result;
}

}  // namespace reweave::engine

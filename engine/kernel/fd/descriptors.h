// What the engine knows of the program's descriptors.
//
// The data stays in the kernel, which so decides every result. The engine only keeps a task from blocking
// there: a call is tried without blocking, and if it would block, the task parks until another task's call on
// the same Link has made the descriptor ready. Pipes, Unix sockets and eventfds change only within such
// calls, which makes them deterministic. Timers are built from them. TCP between tasks is the exception: its
// state is the run's own, and it shows as a FileModel.
#pragma once

#include <array>
#include <cstdint>

#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/task.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

struct Description;
struct Interest;
struct ReadyList;
struct Socket;
struct TimerFile;
struct Watch;

/// What the descriptors that can affect each other have in common: both ends of a pipe or a connection.
struct Link : Object {
  static constexpr ObjectKind kKind = ObjectKind::descriptor;

  Watch* watches = nullptr;       ///< The parked calls.
  Interest* interests = nullptr;  ///< The epoll sets that hold one of its ends.
  std::array<Description*, 2> ends{};
  /// How many child processes had been started when it was made. Later ones have inherited it.
  std::uint32_t children_before = 0;
  bool two_ended = false;
  /// Made outside the bubble, or connected to something that was.
  bool external = false;
  /// A change to it can make the descriptors of other links ready.
  bool has_many_peers = false;
};

enum class FileKind : std::uint8_t {
  plain,   ///< Never blocks: a regular file, a directory, /dev/null.
  random,  ///< /dev/random and /dev/urandom
  input,   ///< The run's standard input, while it is a pipe.
  pipe,
  socket,
  event,
  timer,
  signals,
  epoll,
  file_events,  ///< inotify
  device,       ///< Anything else that may block, such as a terminal.
};

/// The state of a file, where the run keeps it and the kernel's file is a mere placeholder.
class FileModel {
 public:
  /// All that poll would report.
  [[nodiscard]] virtual short events() const = 0;

 protected:
  FileModel() = default;
  ~FileModel() = default;
  FileModel(const FileModel&) = default;
  FileModel& operator=(const FileModel&) = default;
};

/// An open file description, which duplicates of a descriptor share.
struct Description {
  FileKind kind = FileKind::plain;
  bool is_standard_input = false;
  bool is_uuid = false;           ///< See host/random_uuid.h.
  bool is_of_runtime = false;     ///< glibc, the loader or a sanitizer opened it for itself.
  bool is_reordered = false;      ///< Of a folder. See fs/listing.h.
  std::uint32_t descriptors = 0;  ///< In all processes, and on their way to one.
  int fd = -1;                    ///< One of them, in some process. See descriptor_of.
  int withheld_flags = 0;         ///< Flags of open that the kernel was not given.
  Link* link = nullptr;           ///< Null for FileKind::plain and FileKind::random.
  SyncClock written;              ///< What writers at this end release.
  const FileModel* model = nullptr;
  /// Called once its last descriptor is closed.
  void (*on_close)(Task&, Description&) = nullptr;
  Socket* socket = nullptr;
  TimerFile* timer = nullptr;
  Interest* members = nullptr;      ///< Of an epoll set.
  ReadyList* ready_list = nullptr;  ///< Of an epoll set that has had a modelled member.
  std::uint64_t signals = 0;        ///< Of a signalfd.
  std::uint64_t file = 0;           ///< Of a regular file: its device and inode, folded.
  Object* open_file = nullptr;      ///< Stands for it in steps, if it has no link. See fs/file_steps.h.

  /// Whether an eventfd stands in for it. That can be written, and a timerfd or a signalfd cannot.
  [[nodiscard]] bool is_never_writable() const {
    return kind == FileKind::timer || kind == FileKind::signals;
  }

  /// The description at the other end. For a link with one end, this one. May be null.
  [[nodiscard]] Description* peer() {
    if (!link->two_ended) return this;
    return link->ends[link->ends[0] == this ? 1 : 0];
  }
};

/// One descriptor's place in one epoll set.
struct Interest {
  Description* set = nullptr;
  Description* target = nullptr;
  int fd = -1;
  std::uint32_t events = 0;
  std::uint64_t data = 0;
  Interest* next_in_set = nullptr;
  Interest* next_in_link = nullptr;

  // Of a modelled target. See ready_list.h.
  Interest* next_queued = nullptr;
  bool is_queued = false;
  bool has_fired = false;  ///< With EPOLLONESHOT.
};

// Defined with Socket.
Socket& make_inherited_socket();
/// Whether any process that knows its name can make it ready.
bool is_open_to_all(const Socket& socket);

/// Null if `fd` is not open. One that the bubble did not make is examined now.
Description* describe(int fd);

/// Null unless `fd` has been made or examined in this run.
Description* find_description(int fd);

/// What `fd` last stood for, if it is closed now.
Link* closed_link(int fd);

/// `code` is where the program made it. With a negative `fd`, it is a named pipe, and `what` is its path.
Link& make_link(int fd, std::string_view what, Code code);

Description& make_description(FileKind kind, Link& link);

/// Makes `fd`, which the kernel has just opened, stand for `description`.
void install(int fd, Description& description);

/// `fd` is closed. Returns what it stood for, or null.
Description* uninstall(int fd);

/// One of this process's descriptors for it, or -1.
int descriptor_of(const Description& description);

/// A process that has a descriptor for it, and that descriptor. `fd` is -1 if none has.
struct Holder {
  ProcessEntry* process;
  int fd;
};
Holder holder_of(const Description& description);

/// Calls `action` with a descriptor for it, in a process that has one. See run_in.
template <class Action>
void run_in_holder(const Description& description, Action action) {
  const Holder holder = holder_of(description);
  if (holder.fd >= 0) run_in(holder.process, [action, fd = holder.fd] { action(fd); });
}

/// Makes the table of this process, and lets the others find it.
void publish_descriptors();

/// In a forked child.
void inherit_descriptors(const DescriptorTable& parents);

/// Empties the table of a process that has no real descriptors any more. Calls `on_close` for each that was
/// in it, once that is not counted.
void drop_descriptors(ProcessEntry& process, void (*on_close)(Description&));

/// The highest descriptor that this run has made or examined.
int highest_descriptor();

/// Whether something outside the bubble can make it ready.
bool is_external(Description& description);

/// Such as "standard input".
std::string_view kind_of_descriptor(int fd);

/// A duplicate for the engine's own use, numbered above those that a program is likely to use.
int hidden_duplicate(int fd);

/// Puts the socket `fresh` under `fd`, with the flags that `fd` has.
void move_onto(int fresh, int fd);

bool is_nonblocking(int fd);

/// Makes `fd`, unless it is an error, a new descriptor of the bubble's with no other end. Returns it.
long adopt(const Call& call, long fd, FileKind kind, std::string_view what);

/// The same for the two ends of a pipe or a socket pair.
void adopt_pair(const Call& call, const int* fds, FileKind kind, std::string_view what);

}  // namespace reweave::engine

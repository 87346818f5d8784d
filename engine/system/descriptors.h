// What the engine knows of the program's descriptors.
//
// The data stays in the kernel, which so decides every result. The engine only keeps a task from blocking
// there: a call is tried without blocking, and if it would block, the task parks until another task's call on
// the same Conduit has made the descriptor ready. Pipes, Unix sockets and eventfds change only within such
// calls, which makes them deterministic. Timers and loopback TCP are built from them.
#pragma once

#include <array>
#include <cstdint>

#include "engine/core/task.h"
#include "engine/core/text.h"

namespace reweave::engine {

struct Description;
struct Interest;
struct Socket;
struct TimerFile;
struct Watch;

/// What the descriptors that can affect each other have in common: both ends of a pipe or a connection.
struct Conduit : Object {
  static constexpr ObjectKind kKind = ObjectKind::descriptor;

  Watch* watches = nullptr;       ///< The parked calls.
  Interest* interests = nullptr;  ///< The epoll sets that hold one of its ends.
  std::array<Description*, 2> ends{};
  /// How many child processes had been started when it was made. Later ones have inherited it.
  std::uint32_t children_before = 0;
  bool two_ended = false;
  /// Made outside the bubble, or connected to something that was.
  bool external = false;
  /// A change to it can make the descriptors of other conduits ready.
  bool has_many_peers = false;
};

enum class FileKind : std::uint8_t {
  plain,   ///< Never blocks, and makes no step: a regular file, a directory, /dev/null.
  random,  ///< /dev/random and /dev/urandom
  input,   ///< The run's standard input, while it is a pipe.
  pipe,
  socket,
  event,
  timer,
  signals,
  epoll,
  device,  ///< Anything else that may block, such as a terminal.
};

/// An open file description, which duplicates of a descriptor share.
struct Description {
  FileKind kind = FileKind::plain;
  bool is_standard_input = false;
  std::uint32_t descriptors = 0;
  int fd = -1;                 ///< One of them.
  Conduit* conduit = nullptr;  ///< Null for FileKind::plain and FileKind::random.
  SyncClock written;           ///< What writers at this end release.
  Socket* socket = nullptr;
  TimerFile* timer = nullptr;
  Interest* members = nullptr;  ///< Of an epoll set.
  std::uint64_t signals = 0;    ///< Of a signalfd.
  std::uint64_t file = 0;       ///< Of a regular file: its device and inode, folded.

  /// The description at the other end. For a conduit with one end, this one. May be null.
  [[nodiscard]] Description* peer() {
    if (!conduit->two_ended) return this;
    return conduit->ends[conduit->ends[0] == this ? 1 : 0];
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
  Interest* next_in_conduit = nullptr;
};

/// Null if `fd` is not open. One that the bubble did not make is examined now.
Description* describe(int fd);

/// Null unless `fd` has been made or examined in this run.
Description* find_description(int fd);

/// What `fd` last stood for, if it is closed now.
Conduit* closed_conduit(int fd);

/// `code` is where the program made it. With a negative `fd`, reports call it just `what`.
Conduit& make_conduit(int fd, std::string_view what, Code code);

Description& make_description(FileKind kind, Conduit& conduit);

/// Makes `fd`, which the kernel has just opened, stand for `description`.
void install(int fd, Description& description);

/// `fd` is closed. Returns what it stood for, or null.
Description* uninstall(int fd);

/// The highest descriptor that this run has made or examined.
int highest_descriptor();

/// Whether something outside the bubble can make it ready.
bool is_external(Description& description);

/// Such as "descriptor 0 (standard input)".
Text name_descriptor(int fd);

/// A duplicate for the engine's own use, numbered above those that a program is likely to use.
int hidden_duplicate(int fd);

/// Puts the socket `fresh` under `fd`, with the flags that `fd` has.
void move_onto(int fresh, int fd);

bool is_nonblocking(int fd);

}  // namespace reweave::engine

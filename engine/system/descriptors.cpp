#include "engine/system/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/system/children.h"
#include "engine/system/kernel_signals.h"
#include "engine/system/sockets.h"
#include "engine/system/trap.h"

namespace reweave::engine {
namespace {

constexpr int kFirstHiddenDuplicate = 512;

// The kernel's memory devices, such as /dev/null, and the two of them that are random.
constexpr unsigned kMemoryDevices = 1;
constexpr unsigned kRandomDevice = 8;
constexpr unsigned kUrandomDevice = 9;

struct Slot {
  Description* open;
  Conduit* closed;
  ino_t inode;  ///< Only where system calls cannot be trapped.
  bool used;
};

constinit RunMap<Slot> slots;
constinit int highest = -1;
constinit std::uint32_t highest_epoch = 0;

bool stat_of(int fd, struct stat& status) { return raw_syscall(SYS_fstat, fd, &status) == 0; }

ino_t inode_of(int fd) {
  struct stat status{};
  return stat_of(fd, status) ? status.st_ino : 0;
}

FileKind kind_of(const struct stat& status) {
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode)) return FileKind::plain;
  if (S_ISFIFO(status.st_mode)) return FileKind::pipe;
  if (S_ISSOCK(status.st_mode)) return FileKind::socket;
  if (!S_ISCHR(status.st_mode) || major(status.st_rdev) != kMemoryDevices) return FileKind::device;
  const unsigned device = minor(status.st_rdev);
  return device == kRandomDevice || device == kUrandomDevice ? FileKind::random : FileKind::plain;
}

std::string_view name_of(const Description& description) {
  if (description.is_standard_input) return "standard input";
  constexpr std::array kNames =
      std::to_array<std::string_view>({"file", "random device", "standard input", "pipe", "socket", "eventfd",
                                       "timerfd", "signalfd", "epoll", "device"});
  return kNames[raw(description.kind)];
}

bool is_standard_input(int fd, const struct stat& status) {
  const Slot* first = slots.find(STDIN_FILENO);
  if (first != nullptr && first->used && (first->open == nullptr || !first->open->is_standard_input))
    return false;
  // The program may have opened /dev/stdin.
  return fd == STDIN_FILENO || (S_ISFIFO(status.st_mode) && inode_of(STDIN_FILENO) == status.st_ino);
}

Description* examine(int fd) {
  struct stat status{};
  if (!stat_of(fd, status)) return nullptr;
  auto& description = make_for_run<Description>();
  description.kind = kind_of(status);
  if (S_ISREG(status.st_mode)) description.file = fold(status.st_dev, status.st_ino);
  description.is_standard_input = is_standard_input(fd, status);
  if (description.is_standard_input && description.kind == FileKind::pipe) description.kind = FileKind::input;
  if (description.kind != FileKind::plain && description.kind != FileKind::random) {
    description.conduit = &make_conduit(fd, name_of(description), nullptr);
    description.conduit->external = true;
    description.conduit->ends[0] = &description;
  }
  if (description.kind == FileKind::socket) description.socket = &make_for_run<Socket>();
  install(fd, description);
  return &description;
}

}  // namespace

Description* find_description(int fd) {
  Slot* slot = fd < 0 ? nullptr : slots.find(static_cast<std::uint64_t>(fd));
  if (slot == nullptr || slot->open == nullptr) return nullptr;
  // Without traps, glibc closes descriptors unseen, as in fclose.
  if (!can_trap() && inode_of(fd) != slot->inode) [[unlikely]] {
    uninstall(fd);
    return nullptr;
  }
  return slot->open;
}

Description* describe(int fd) {
  Description* known = find_description(fd);
  return known != nullptr ? known : examine(fd);
}

Conduit* closed_conduit(int fd) {
  const Slot* slot = fd < 0 ? nullptr : slots.find(static_cast<std::uint64_t>(fd));
  return slot != nullptr && slot->open == nullptr ? slot->closed : nullptr;
}

Conduit& make_conduit(int fd, std::string_view what, Code code) {
  hold_kernel_signals(signal_bit(SIGPIPE));
  auto& conduit = make_object<Conduit>(nullptr);
  conduit.external = !can_trap();  // A child could have it, unseen.
  conduit.children_before = children_started();
  add_note(
      NoteKind::object_name, fd < 0 ? Text(what) : Text("descriptor ", fd, " (", what, ")"),
      {.object = conduit.id, .address = code == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(code) - 1});
  return conduit;
}

Description& make_description(FileKind kind, Conduit& conduit) {
  auto& description = make_for_run<Description>();
  description.kind = kind;
  description.conduit = &conduit;
  conduit.ends[conduit.ends[0] == nullptr ? 0 : 1] = &description;
  return description;
}

void install(int fd, Description& description) {
  uninstall(fd);
  slots[static_cast<std::uint64_t>(fd)] = {&description, nullptr, can_trap() ? 0 : inode_of(fd), true};
  if (description.descriptors++ == 0) description.fd = fd;
  highest = std::max(highest_descriptor(), fd);
  highest_epoch = run_epoch;
}

Description* uninstall(int fd) {
  if (fd < 0) return nullptr;
  Slot& slot = slots[static_cast<std::uint64_t>(fd)];
  slot.used = true;
  Description* description = std::exchange(slot.open, nullptr);
  if (description == nullptr) return nullptr;
  slot.closed = description->conduit;
  if (--description->descriptors > 0 && description->fd == fd) {
    for (int other = 0; other <= highest; ++other) {
      const Slot* candidate = slots.find(static_cast<std::uint64_t>(other));
      if (candidate != nullptr && candidate->open == description) description->fd = other;
    }
  }
  return description;
}

int highest_descriptor() { return highest_epoch == run_epoch ? highest : -1; }

bool is_external(Description& description) {
  const Conduit* conduit = description.conduit;
  if (conduit == nullptr) return false;
  if (conduit->external) return true;
  for (const Interest* member = description.members; member != nullptr; member = member->next_in_set) {
    if (is_external(*member->target)) return true;
  }
  if (children_started() == 0 || description.kind == FileKind::timer) return false;
  if (description.socket != nullptr && description.socket->is_open_to_all() && has_children_since(0))
    return true;
  if (has_children_since(conduit->children_before)) return true;
  // A child that has ended may have left the other end to a child of its own.
  const Description* peer = description.peer();
  return children_started() > conduit->children_before && (peer == nullptr || peer->descriptors == 0);
}

Text name_descriptor(int fd) {
  const Description* description = describe(fd);
  return Text("descriptor ", fd, " (", description != nullptr ? name_of(*description) : "closed", ")");
}

int hidden_duplicate(int fd) {
  const long high = raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kFirstHiddenDuplicate);
  return static_cast<int>(high >= 0 ? high : raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 0));
}

void move_onto(int fresh, int fd) {
  raw_syscall(SYS_fcntl, fresh, F_SETFL, raw_syscall(SYS_fcntl, fd, F_GETFL));
  raw_syscall(SYS_dup3, fresh, fd, (raw_syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
}

bool is_nonblocking(int fd) { return (raw_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK) != 0; }

}  // namespace reweave::engine

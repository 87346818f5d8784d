#include "engine/kernel/fd/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/platform/file_key.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr int kFirstHiddenDuplicate = 512;

// The kernel's memory devices, such as /dev/null, and the two of them that are random.
constexpr unsigned kMemoryDevices = 1;
constexpr unsigned kRandomDevice = 8;
constexpr unsigned kUrandomDevice = 9;

struct Slot {
  Description* open;
  Link* closed;
  ino_t inode;  ///< Only where system calls cannot be trapped.
  bool used;
};

}  // namespace

struct DescriptorTable {
  Map<Slot> slots;
  int highest = -1;
};

namespace {

DescriptorTable& descriptor_table() { return *this_process().descriptor_table; }

int descriptor_in(const DescriptorTable& table, const Description& description) {
  const auto has_it = [&](int fd) {
    const Slot* slot = table.slots.find(static_cast<std::uint64_t>(fd));
    return slot != nullptr && slot->open == &description;
  };
  if (has_it(description.fd)) return description.fd;
  for (int fd = 0; description.descriptors > 0 && fd <= table.highest; ++fd) {
    if (has_it(fd)) return fd;
  }
  return -1;
}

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
                                       "timerfd", "signalfd", "epoll", "inotify", "device"});
  return kNames[raw(description.kind)];
}

bool is_standard_input(int fd, const struct stat& status) {
  const Slot* first = descriptor_table().slots.find(STDIN_FILENO);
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
  if (S_ISREG(status.st_mode)) description.file = file_key(status);
  description.is_standard_input = is_standard_input(fd, status);
  if (description.is_standard_input && description.kind == FileKind::pipe) description.kind = FileKind::input;
  if (description.kind != FileKind::plain && description.kind != FileKind::random) {
    description.link = &make_link(fd, name_of(description), nullptr);
    description.link->external = true;
    description.link->ends[0] = &description;
  }
  if (description.kind == FileKind::socket) description.socket = &make_inherited_socket();
  install(fd, description);
  return &description;
}

}  // namespace

Description* find_description(int fd) {
  Slot* slot = fd < 0 ? nullptr : descriptor_table().slots.find(static_cast<std::uint64_t>(fd));
  if (slot == nullptr || slot->open == nullptr) return nullptr;
  // Without traps, glibc closes descriptors unseen, as in fclose.
  if (!worker.can_trap && inode_of(fd) != slot->inode) [[unlikely]] {
    uninstall(fd);
    return nullptr;
  }
  return slot->open;
}

Description* describe(int fd) {
  Description* known = find_description(fd);
  return known != nullptr ? known : examine(fd);
}

Link* closed_link(int fd) {
  const Slot* slot = fd < 0 ? nullptr : descriptor_table().slots.find(static_cast<std::uint64_t>(fd));
  return slot != nullptr && slot->open == nullptr ? slot->closed : nullptr;
}

Link& make_link(int fd, std::string_view what, Code code) {
  hold_kernel_signals(signal_bit(SIGPIPE));
  auto& link = make_object<Link>(nullptr);
  link.external = !worker.can_trap;  // A child could have it, unseen.
  link.children_before = children_started();
  add_note(NoteKind::object_name,
           fd < 0 ? Message(Topic::named_pipe, what) : Message(Topic::descriptor, fd, what),
           {.object = link.id, .address = code == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(code) - 1});
  return link;
}

Description& make_description(FileKind kind, Link& link) {
  auto& description = make_for_run<Description>();
  description.kind = kind;
  description.link = &link;
  link.ends[link.ends[0] == nullptr ? 0 : 1] = &description;
  return description;
}

void install(int fd, Description& description) {
  uninstall(fd);
  descriptor_table().slots[static_cast<std::uint64_t>(fd)] = {&description, nullptr,
                                                              worker.can_trap ? 0 : inode_of(fd), true};
  if (description.descriptors++ == 0) description.fd = fd;
  descriptor_table().highest = std::max(highest_descriptor(), fd);
}

Description* uninstall(int fd) {
  if (fd < 0) return nullptr;
  Slot& slot = descriptor_table().slots[static_cast<std::uint64_t>(fd)];
  slot.used = true;
  Description* description = std::exchange(slot.open, nullptr);
  if (description == nullptr) return nullptr;
  slot.closed = description->link;
  --description->descriptors;
  return description;
}

int descriptor_of(const Description& description) { return descriptor_in(descriptor_table(), description); }

Holder holder_of(const Description& description) {
  const Holder own{this_process().entry, descriptor_of(description)};
  if (own.fd >= 0 || !has_process_table()) return own;
  for (ProcessEntry* entry : process_table().entries) {
    if (entry->state != ProcessState::running) continue;
    if (const int fd = descriptor_in(*entry->descriptors, description); fd >= 0) return {entry, fd};
  }
  return own;
}

void publish_descriptors() { this_process().entry->descriptors = &descriptor_table(); }

void inherit_descriptors(const DescriptorTable& parents) {
  publish_descriptors();
  descriptor_table().highest = parents.highest;
  parents.slots.for_each([](std::uint64_t fd, const Slot& slot) {
    descriptor_table().slots[fd] = slot;
    if (slot.open != nullptr) ++slot.open->descriptors;
  });
}

void drop_descriptors(ProcessEntry& process, void (*on_close)(Description&)) {
  const DescriptorTable table = std::exchange(*process.descriptors, {});
  for (int fd = 0; fd <= table.highest; ++fd) {
    const Slot* slot = table.slots.find(static_cast<std::uint64_t>(fd));
    if (slot == nullptr || slot->open == nullptr) continue;
    --slot->open->descriptors;
    on_close(*slot->open);
  }
}

int highest_descriptor() { return descriptor_table().highest; }

bool is_external(Description& description) {
  const Link* link = description.link;
  if (link == nullptr) return false;
  if (link->external) return true;
  for (const Interest* member = description.members; member != nullptr; member = member->next_in_set) {
    if (is_external(*member->target)) return true;
  }
  if (children_started() == 0 || description.kind == FileKind::timer) return false;
  if (description.kind == FileKind::file_events) return true;  // Any child can change the files.
  if (description.socket != nullptr && is_open_to_all(*description.socket) && has_children_since(0))
    return true;
  if (description.model != nullptr) return false;
  if (has_children_since(link->children_before)) return true;
  // A child that has ended may have left the other end to a child of its own.
  const Description* peer = description.peer();
  return children_started() > link->children_before && (peer == nullptr || peer->descriptors == 0);
}

std::string_view kind_of_descriptor(int fd) {
  const Description* description = describe(fd);
  return description != nullptr ? name_of(*description) : "closed";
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

long adopt(const Call& call, long fd, FileKind kind, std::string_view what) {
  if (fd < 0) return fd;
  install(static_cast<int>(fd), make_description(kind, make_link(static_cast<int>(fd), what, call.code)));
  return fd;
}

void adopt_pair(const Call& call, const int* fds, FileKind kind, std::string_view what) {
  Link& link = make_link(fds[0], what, call.code);
  link.two_ended = true;
  install(fds[0], make_description(kind, link));
  install(fds[1], make_description(kind, link));
}

}  // namespace reweave::engine

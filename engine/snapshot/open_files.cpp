#include "engine/snapshot/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <span>

#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/platform/raw_syscall.h"
#include "engine/snapshot/area.h"

namespace reweave::engine::snapshot {
namespace {

constexpr std::size_t kMostOpenFiles = 1 << 10;
/// Above the engine's other descriptors, and below the usual limit of 1,024.
constexpr int kFirstBackup = 900;
constexpr std::size_t kMostSetUpOutput = std::size_t{1} << 20;

struct OpenFile {
  int fd;
  int backup;  ///< 0 unless the run has closed `fd`.
  bool closes_on_exec;
  long offset;
};

struct OpenFiles {
  Table<OpenFile, kMostOpenFiles> open;  ///< By number.
  std::array<bool, kMostOpenFiles> of_set_up;
  bool has_too_many;
  std::array<Table<char, kMostSetUpOutput>, 2> output;  ///< Of descriptors 1 and 2, which may be one file.
  bool has_separate_error;
};

OpenFiles& open_files() { return in_area<OpenFiles>(Area::files); }

std::span<OpenFile> snapshot_files() { return {open_files().open.items.data(), open_files().open.size}; }

/// In rising order.
template <class Action>
bool for_each_descriptor(Action action) {
  const long folder = raw_syscall(SYS_open, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 2048> buffer;
  long size = 0;
  while ((size = raw_syscall(SYS_getdents64, folder, buffer.data(), buffer.size())) > 0) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      at += entry->d_reclen;
      int fd = -1;
      std::from_chars(entry->d_name, at, fd);
      if (fd >= 0 && fd != folder) action(fd);
    }
  }
  raw_syscall(SYS_close, folder);
  return size == 0;
}

struct stat status_of(int fd) {
  struct stat status{};
  raw_syscall(SYS_fstat, fd, &status);
  return status;
}

/// Whether nobody can tell that a second descriptor holds it open.
bool is_plain_file(int fd) {
  const mode_t mode = status_of(fd).st_mode;
  return S_ISREG(mode) || S_ISCHR(mode);
}

bool copy_output(int fd) {
  auto& text = open_files().output[fd - STDOUT_FILENO];
  const long size = status_of(fd).st_size;
  text.size = static_cast<std::uint64_t>(size);
  return text.size <= kMostSetUpOutput && raw_syscall(SYS_pread64, fd, text.items.data(), size, 0) == size;
}

/// A new description has none of the last run's locks or flags, and shares no offset with the keeper.
bool open_anew(const OpenFile& file) {
  const long fresh = raw_syscall(SYS_open, short_path(Text("/proc/self/fd/", file.fd)), O_RDONLY);
  raw_syscall(SYS_lseek, fresh, file.offset, SEEK_SET);
  const bool is_done = raw_syscall(SYS_dup3, fresh, file.fd, file.closes_on_exec ? O_CLOEXEC : 0) >= 0;
  raw_syscall(SYS_close, fresh);
  return is_done;
}

}  // namespace

std::uint64_t hash_open_descriptors() {
  std::uint64_t hash = 0;
  for_each_descriptor([&](int fd) { hash = fold(hash, static_cast<std::uint64_t>(fd) + 1); });
  return hash;
}

void note_opened_in_set_up(long fd) {
  if (fd < 0) return;
  (fd < std::ssize(open_files().of_set_up) ? open_files().of_set_up[fd] : open_files().has_too_many) = true;
}

void note_closed_in_set_up(int fd) { open_files().of_set_up[fd] = false; }

bool was_opened_in_set_up(int fd) {
  return static_cast<std::size_t>(fd) < kMostOpenFiles && open_files().of_set_up[fd];
}

bool note_open_files(bool& can_fork) {
  OpenFiles& files = open_files();
  bool can_undo = !files.has_too_many;
  const bool is_listed = for_each_descriptor([&](int fd) {
    OpenFile file{fd, 0, (raw_syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC) != 0, 0};
    if (was_opened_in_set_up(fd) || fd == STDIN_FILENO) file.offset = raw_syscall(SYS_lseek, fd, 0, SEEK_CUR);
    can_undo = can_undo && files.open.push(file);
    if (!was_opened_in_set_up(fd)) return;
    constexpr long kFlagsThatStay = O_NONBLOCK | O_DIRECT | O_PATH | O_APPEND;
    can_undo = can_undo && is_plain_file(fd) && (raw_syscall(SYS_fcntl, fd, F_GETFL) & kFlagsThatStay) == 0;
    struct statfs system{};
    raw_syscall(SYS_fstatfs, fd, &system);
    can_fork = can_fork && system.f_type != PROC_SUPER_MAGIC;
  });
  files.has_separate_error = status_of(STDOUT_FILENO).st_ino != status_of(STDERR_FILENO).st_ino;
  return is_listed && can_undo && copy_output(STDOUT_FILENO) &&
         (!files.has_separate_error || copy_output(STDERR_FILENO));
}

bool is_snapshot_descriptor(int fd) {
  return std::ranges::any_of(snapshot_files(), [fd](const OpenFile& file) {
    return (file.backup != 0 ? file.backup : file.fd) == fd;
  });
}

bool prepare_to_close(int fd) {
  if (!is_snapshot_descriptor(fd)) return true;
  const auto file = std::ranges::find(snapshot_files(), fd, &OpenFile::fd);
  if (file == snapshot_files().end() || !is_plain_file(fd)) return false;
  file->backup = static_cast<int>(raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kFirstBackup));
  return file->backup > 0;
}

void undo_descriptor_calls() {
  for (OpenFile& file : snapshot_files()) {
    if (file.backup != 0)
      raw_syscall(SYS_dup3, std::exchange(file.backup, 0), file.fd, file.closes_on_exec ? O_CLOEXEC : 0);
  }
  int next = 0;
  for (const OpenFile& file : snapshot_files()) {
    if (file.fd != next) raw_syscall(SYS_close_range, next, file.fd - 1, 0);
    next = file.fd + 1;
  }
  raw_syscall(SYS_close_range, next, ~0U, 0);
}

bool rewind_files() {
  return std::ranges::all_of(snapshot_files(), [](const OpenFile& file) {
    if (was_opened_in_set_up(file.fd)) return open_anew(file);
    if (file.fd == STDIN_FILENO && !lane().input.is_pipe)
      raw_syscall(SYS_lseek, file.fd, file.offset, SEEK_SET);
    return true;
  });
}

void rewind_output(bool is_intact) {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fd == STDERR_FILENO && !open_files().has_separate_error) return;
    const std::span<const char> text = open_files().output[fd - STDOUT_FILENO].view();
    const std::size_t kept = is_intact ? text.size() : 0;
    raw_syscall(SYS_ftruncate, fd, kept);
    raw_syscall(SYS_lseek, fd, kept, SEEK_SET);
    if (kept != text.size()) raw_syscall(SYS_write, fd, text.data(), text.size());
  }
}

}  // namespace reweave::engine::snapshot

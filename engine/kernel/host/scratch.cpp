#include "engine/kernel/host/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "engine/base/containers.h"
#include "engine/base/environment.h"
#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

// Nothing here may use the program's heap, or a run's addresses would depend on the run before it.

namespace reweave::engine {
namespace {

/// Below this, a tree is left where it is. Each level takes a descriptor and a little stack.
constexpr int kDeepestFolder = 200;
constexpr std::string_view kFolderPattern = "/reweave-XXXXXX";
constexpr std::string_view kLongestVariable = "TEST_TMPDIR=";

}  // namespace

struct ScratchFolders {
  /// The program can write to the lane, so only these paths are ever emptied.
  FolderPath path{};
  LastingVector<FolderPath> set_aside;
  /// "TEST_TMPDIR=PATH", whose end is "TMPDIR=PATH".
  std::array<char, kLongestVariable.size() + PATH_MAX> variable{};
  bool touched = false;
  bool looked = false;
  bool keeps_files = false;  ///< The worker's set-up has left files there, which its runs will want.
};

namespace {

ScratchFolders& scratch() { return *worker.scratch; }

/// Unmounts whatever a run has mounted on `name`, and returns whether that is now an ordinary file or folder.
/// What is mounted belongs to someone else. A lazy unmount would take the mounts below it too, and those of
/// their peers.
bool unmount(long parent, const char* name) {
  const Text path = parent == AT_FDCWD ? Text(name) : Text("/proc/self/fd/", parent, "/", name);
  for (;;) {
    struct statx status{};
    if (raw_syscall(SYS_statx, parent, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) != 0 ||
        (status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) == 0) {
      return false;
    }
    if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) return true;
    if (raw_syscall(SYS_umount2, short_path(path), UMOUNT_NOFOLLOW) != 0) return false;
  }
}

/// Follows no link, and enters no mount.
void remove_tree(long parent, const char* name, int depth = 0) {
  if (!unmount(parent, name) || raw_syscall(SYS_unlinkat, parent, name, 0) != -EISDIR) return;
  raw_syscall(SYS_fchmodat, parent, name, S_IRWXU);
  const long folder = raw_syscall(SYS_openat, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  alignas(dirent64) std::array<char, 1024> buffer{};
  for (long size = 0; depth < kDeepestFolder &&
                      (size = raw_syscall(SYS_getdents64, folder, buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      at += entry->d_reclen;
      const std::string_view file = entry->d_name;
      if (file != "." && file != "..") remove_tree(folder, entry->d_name, depth + 1);
    }
  }
  raw_syscall(SYS_close, folder);
  raw_syscall(SYS_unlinkat, parent, name, AT_REMOVEDIR);
}

/// An empty folder is dated 1970, so that one call shows any change since.
void mark_untouched() {
  const std::array<timespec, 2> times{};
  raw_syscall(SYS_utimensat, AT_FDCWD, scratch().path.data(), times.data(), 0);
}

bool is_untouched() {
  struct stat status{};
  return raw_syscall(SYS_lstat, scratch().path.data(), &status) == 0 && status.st_mtime == 0 &&
         status.st_mode == (S_IFDIR | S_IRWXU);
}

void publish_folder() {
  lane().folder = scratch().path;
  std::ranges::copy(scratch().path, std::ranges::copy(kLongestVariable, scratch().variable.begin()).out);
}

bool make_folder_in(std::string_view base) {
  FolderPath path{};
  if (base.size() + kFolderPattern.size() >= path.size()) return false;
  std::ranges::copy(kFolderPattern, std::ranges::copy(base, path.begin()).out);
  if (mkdtemp(path.data()) == nullptr) return false;
  scratch().path = path;
  mark_untouched();
  publish_folder();
  return true;
}

void take_new_folder() {
  const FolderPath old = scratch().path;
  if (make_folder_in({old.data(), std::strlen(old.data()) - kFolderPattern.size()}))
    scratch().set_aside.push(old);
}

}  // namespace

void make_scratch_folder() {
  const char* given = find_variable(environ, "TMPDIR");
  if (given == nullptr || given[0] != '/' || !make_folder_in(given)) make_folder_in("/tmp");
}

void borrow_scratch_folder() {
  scratch().path = lane().folder;
  scratch().path.back() = '\0';
  const std::string_view path = scratch().path.data();
  if (!path.substr(std::min(path.rfind('/'), path.size())).starts_with("/reweave-")) scratch().path = {};
  publish_folder();
  renew_scratch_folder();
}

void take_over_scratch_folder() {
  scratch().path = lane().folder;
  scratch().path.back() = '\0';
}

char* scratch_variable(std::string_view name) {
  return scratch().path[0] != '\0' ? &scratch().variable[kLongestVariable.size() - name.size() - 1] : nullptr;
}

bool is_scratch_folder_untouched() { return scratch().path[0] == '\0' || is_untouched(); }

bool renew_scratch_folder() {
  if (is_scratch_folder_untouched()) return true;
  remove_tree(AT_FDCWD, scratch().path.data());
  if (raw_syscall(SYS_mkdir, scratch().path.data(), S_IRWXU) != 0) return false;
  mark_untouched();
  return true;
}

void empty_scratch_folder() {
  if (!renew_scratch_folder()) take_new_folder();
}

void set_scratch_folder_aside() {
  const FolderPath path = scratch().path;
  if (path[0] == '\0' || is_untouched()) return;
  const long error = raw_syscall(SYS_rmdir, path.data());
  if (error != -ENOTEMPTY && error != -EEXIST) return;
  take_new_folder();
  if (scratch().path != path) lane().folder_set_aside = path;
}

void remove_folders_set_aside() {
  const std::span<const FolderPath> kept = lane().kept_folders.view();
  for (std::uint32_t index = scratch().set_aside.size(); index-- > 0;) {
    if (std::ranges::find(kept, scratch().set_aside[index]) != kept.end()) continue;
    remove_tree(AT_FDCWD, scratch().set_aside[index].data());
    scratch().set_aside[index] = scratch().set_aside.back();
    scratch().set_aside.pop();
  }
}

void remove_scratch_folders() {
  remove_folders_set_aside();
  if (scratch().path[0] != '\0') remove_tree(AT_FDCWD, scratch().path.data());
}

bool is_in_scratch_folder(std::string_view file) {
  return scratch().path[0] != '\0' && file.starts_with(scratch().path.data()) &&
         file.find("/../") == std::string_view::npos;
}

void note_files_touched() {
  if (bubble().whole_program) return;
  if (!std::exchange(scratch().looked, true)) scratch().keeps_files = !is_scratch_folder_untouched();
  scratch().touched = true;
}

void renew_scratch_folder_if_touched() {
  if (std::exchange(scratch().touched, false) && !scratch().keeps_files) renew_scratch_folder();
}

}  // namespace reweave::engine

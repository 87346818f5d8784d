#include "engine/system/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "engine/core/bubble.h"
#include "engine/core/hooks.h"
#include "engine/core/raw_syscall.h"
#include "engine/core/text.h"
#include "engine/system/environment.h"

// Nothing here may use the program's heap, or a run's addresses would depend on the run before it.

namespace reweave::engine {
namespace {

/// Below this, a tree is left where it is. Each level takes a descriptor and a little stack.
constexpr int kDeepest = 200;

constinit char* scratch_path = nullptr;
constinit bool touched = false;
constinit bool looked = false;
/// The worker's set-up has left files there, which its runs will want.
constinit bool keeps_files = false;

void empty_folder(long parent, const char* name, int depth) {
  raw_syscall(SYS_fchmodat, parent, name, S_IRWXU);
  const long folder = raw_syscall(SYS_openat, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 1024> buffer{};
  for (long size = 0; (size = raw_syscall(SYS_getdents64, folder, buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      at += entry->d_reclen;
      const std::string_view file = entry->d_name;
      if (file == "." || file == ".." || raw_syscall(SYS_unlinkat, folder, entry->d_name, 0) != -EISDIR)
        continue;
      if (depth < kDeepest) empty_folder(folder, entry->d_name, depth + 1);
      raw_syscall(SYS_unlinkat, folder, entry->d_name, AT_REMOVEDIR);
    }
  }
  raw_syscall(SYS_close, folder);
}

/// An empty folder is dated 1970, so that one call shows any change since.
bool is_untouched() {
  struct stat status{};
  return raw_syscall(SYS_lstat, scratch_path, &status) == 0 && status.st_mtime == 0 &&
         status.st_mode == (S_IFDIR | S_IRWXU);
}

void remove_contents() {
  // The program may have put a file or a link in the folder's place.
  if (raw_syscall(SYS_unlink, scratch_path) != 0) empty_folder(AT_FDCWD, scratch_path, 0);
}

void refresh() {
  if (scratch_path == nullptr || is_untouched()) return;
  remove_contents();
  raw_syscall(SYS_mkdir, scratch_path, S_IRWXU);
  const std::array<timespec, 2> times{};
  raw_syscall(SYS_utimensat, AT_FDCWD, scratch_path, times.data(), 0);
}
REWEAVE_HOOK(worker_start, refresh);

void refresh_if_touched() {
  if (std::exchange(touched, false) && !keeps_files) refresh();
}
REWEAVE_HOOK(run_start, refresh_if_touched);

char* lasting_copy(std::string_view text) {
  auto* copy = static_cast<char*>(allocate_lasting(text.size() + 1));
  text.copy(copy, text.size());
  return copy;
}

void make_scratch_folder() {
  const char* given = find_variable(environ, "TMPDIR");
  for (const char* base : {given != nullptr && given[0] == '/' ? given : "/tmp", "/tmp"}) {
    scratch_path = mkdtemp(lasting_copy(Text(base, "/reweave-XXXXXX")));
    if (scratch_path != nullptr) break;
  }
  if (scratch_path == nullptr) return;
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  auto** variables = static_cast<char**>(allocate_lasting((count + 3) * sizeof(char*)));
  variables[0] = lasting_copy(Text("TMPDIR=", scratch_path));
  variables[1] = lasting_copy(Text("TEST_TMPDIR=", scratch_path));
  std::copy_n(environ, count, variables + 2);
  remove_variable(variables + 2, "TMPDIR");
  remove_variable(variables + 2, "TEST_TMPDIR");
  environ = variables;
}
REWEAVE_HOOK(lane_start, make_scratch_folder);

void remove_scratch_folder() {
  if (scratch_path == nullptr) return;
  remove_contents();
  raw_syscall(SYS_rmdir, scratch_path);
}
REWEAVE_HOOK(lane_end, remove_scratch_folder);

}  // namespace

bool is_in_scratch_folder(std::string_view file) { return scratch_path != nullptr && file.starts_with(scratch_path); }

void note_files_touched() {
  if (bubble.whole_program) return;
  if (!std::exchange(looked, true)) keeps_files = scratch_path != nullptr && !is_untouched();
  touched = true;
}

}  // namespace reweave::engine

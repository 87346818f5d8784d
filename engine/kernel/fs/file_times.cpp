#include "engine/kernel/fs/file_times.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "engine/core/clock.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/shared_names.h"

namespace reweave::engine {

struct FileTimes {
  /// By Description::file. kNever once the program has dated the file itself.
  Map<VirtualTime> last_written;
};

namespace {

FileTimes& file_times() { return *this_run().file_times; }

/// False if the kernel's date stands.
bool find_date(mode_t mode, dev_t device, ino_t inode, timespec& date) {
  const VirtualTime* time = S_ISREG(mode) ? file_times().last_written.find(fold(device, inode)) : nullptr;
  if (time == nullptr || *time == kNever) return false;
  date = to_absolute(*time);
  return true;
}

}  // namespace

void note_file_written(int fd) {
  const Description* description = describe(fd);
  if (description == nullptr || description->file == 0) return;
  // The program may have inherited it.
  if (file_times().last_written.find(description->file) == nullptr && !is_captured_output(*description))
    note_path_changed(fd, "", true);
  file_times().last_written[description->file] = now();
}

void note_if_file_is_new(int fd, int flags) {
  if ((flags & (O_CREAT | O_TRUNC)) == 0 && (flags & O_TMPFILE) != O_TMPFILE) return;
  struct stat status{};
  if (raw_syscall(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
    file_times().last_written[fold(status.st_dev, status.st_ino)] = now();
}

long change_file(const Call& call) {
  const long result = call.pass_on();
  if (result >= 0) note_file_written(call.get<int>(call.number == SYS_copy_file_range ? 2 : 0));
  return result;
}

long set_file_times(const Call& call) {
  if (const long error = call.pass_on(); error != 0) return error;
  const bool has_folder = call.number == SYS_utimensat;
  const auto* path = call.get<const char*>(has_folder ? 1 : 0);
  const auto* times = call.get<const timespec*>(has_folder ? 2 : 1);
  if (has_folder && times != nullptr && times[1].tv_nsec == UTIME_OMIT) return 0;
  const bool is_now = times == nullptr || (has_folder && times[1].tv_nsec == UTIME_NOW);
  struct stat status{};
  if (raw_syscall(SYS_newfstatat, has_folder ? call.fd() : AT_FDCWD, path != nullptr ? path : "", &status,
                  AT_EMPTY_PATH | (has_folder ? call.get<int>(3) : 0)) == 0) {
    file_times().last_written[fold(status.st_dev, status.st_ino)] = is_now ? now() : kNever;
  }
  return 0;
}

long get_file_status(const Call& call) {
  if (const long error = call.pass_on(); error != 0) return error;
  timespec date{};
  if (call.number == SYS_statx) {
    auto& status = *call.get<struct statx*>(4);
    if (find_date(status.stx_mode, makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino, date))
      status.stx_atime = status.stx_mtime =
          status.stx_ctime = {date.tv_sec, static_cast<std::uint32_t>(date.tv_nsec), 0};
    return 0;
  }
  auto& status = *call.get<struct stat*>(call.number == SYS_newfstatat ? 2 : 1);
  if (find_date(status.st_mode, status.st_dev, status.st_ino, date))
    status.st_atim = status.st_mtim = status.st_ctim = date;
  return 0;
}

}  // namespace reweave::engine

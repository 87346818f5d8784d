#include "engine/kernel/fs/file_times.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "engine/base/text.h"
#include "engine/core/clock.h"
#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/time/time.h"
#include "engine/platform/file_key.h"

namespace reweave::engine {

struct FileTimes {
  struct Entry {
    VirtualTime written;  ///< kNever once the program has dated the file itself.
    VirtualTime tick{};   ///< The last one before that.
    Nanoseconds real{};   ///< The kernel's date when the program last looked, if it has since it wrote.
  };

  Map<Entry> files;         ///< By Description::file.
  Map<VirtualTime> births;  ///< Of the files that the run has made, or emptied as it opened them.
  Map<bool> created;        ///< The files that it has opened with O_CREAT, new or not.
  Nanoseconds real_start = Nanoseconds::max();
  VirtualTime latest_seen = kNever;  ///< The latest date that the program has looked at, if any.
  std::optional<bool> are_coarse;
};

namespace {

FileTimes& file_times() { return *this_run().file_times; }

/// Under the library, and in recordings of version 1, the clock stands in 2000, where it would make every
/// file equally old. There only the regular files that the run writes have its dates.
bool dates_all_files() { return settings().start_time != kStartOfTime; }

/// Linux's timer ticks 250 times a second in most distributions, and in no fixed relation to the second.
VirtualTime last_tick() {
  constexpr std::chrono::milliseconds kTick{4};
  VirtualTime tick = now() - (now().time_since_epoch() + kTick / 2) % kTick;
  // Such a run starts on the second, and so would be near the start of one far more often than by chance.
  if (settings().without.has(Variation::time_of_day))
    tick = std::max(tick, now() - now().time_since_epoch() % std::chrono::seconds(1));
  // `time` reads the clock that dates files, and the files from before the run are no newer than its start.
  return std::max({tick, last_coarse_reading(), VirtualTime{-settings().setup.clock_offset}});
}

FileTimes::Entry present_date() {
  // In an exhaustive search, the clock must not depend on the order of tasks.
  if (file_times().latest_seen == now() && !makes_every_step()) take_clock_reading(*bubble().running);
  return {now(), last_tick()};
}

void set_date(const struct stat& status, VirtualTime time) {
  file_times().files[file_key(status)] = time != kNever ? present_date() : FileTimes::Entry{kNever};
}

/// Call when the program learns a file's dates. stdio asks for the status of each file that it opens, and of
/// its output, only to size a buffer.
void look_at_dates(const Call& call, std::uint64_t file, bool is_empty_file) {
  FileTimes::Entry* found = file_times().files.find(file);
  if (found == nullptr || found->written == kNever || !dates_all_files()) return;
  const bool is_by_descriptor =
      call.number == SYS_fstat ||
      (call.number == SYS_newfstatat && call.words[1] != 0 && *call.get<const char*>(1) == '\0');
  if (is_by_descriptor && (is_empty_file || is_captured_output({.file = file}))) {
    // The caller may be the program after all, and a date that it has seen must never go back.
    if (!file_times().are_coarse) found->tick = found->written;
    return;
  }
  const FileTimes::Entry entry = *found;
  FileTimes& times = file_times();
  times.latest_seen =
      times.latest_seen == kNever ? entry.written : std::max(times.latest_seen, entry.written);
  if (!times.are_coarse)
    times.are_coarse = choose_for_file_system(call, Op::stat, ChoiceKind::coarse_dates, 2) != 0;
  for (const VirtualTime date : {entry.tick, entry.written}) note_date_seen(call.task, date, call.code);
}

void date_path(int folder, const char* path, int flags) {
  struct stat status{};
  if (raw_syscall(SYS_newfstatat, folder, path, &status, flags) == 0) set_date(status, now());
}

void date_parent(int folder, std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  std::array<char, PATH_MAX> parent{};
  path.substr(0, path.rfind('/') + 1).copy(parent.data(), parent.size() - 1);
  date_path(folder, parent.data(), AT_EMPTY_PATH);
}

struct Dates {
  timespec accessed;
  timespec modified;
  timespec changed;
};

/// Turns the kernel's dates into the run's.
Dates dates_of(mode_t mode, std::uint64_t file, Dates dates) {
  if (!S_ISREG(mode) && !dates_all_files()) return dates;
  FileTimes::Entry* entry = file_times().files.find(file);
  const Nanoseconds real = saturated(dates.modified);
  // What another process does is only seen afterwards, so it is dated when it is first seen.
  if (dates_all_files() && (lane().outcome.has(trait::kStartedChild) || settings().has_peers)) {
    const bool is_fresh = real >= file_times().real_start && real == saturated(dates.changed);
    if (is_fresh && (entry == nullptr || (entry->real != Nanoseconds{} && entry->real != real)))
      *(entry = &file_times().files[file]) = {now(), now()};
    if (entry != nullptr) entry->real = real;
  }
  if (entry != nullptr && entry->written != kNever) {
    const timespec date = to_absolute(file_times().are_coarse.value_or(false) ? entry->tick : entry->written);
    return {date, date, date};
  }
  if (!dates_all_files()) return dates;
  // No other file is newer than the run's start, unless somebody has dated it ahead on purpose.
  const auto limit = [](timespec& date) {
    date = to_timespec(std::min<Nanoseconds>(saturated(date), settings().start_time));
  };
  if (entry == nullptr && real > settings().start_time && real <= saturated(dates.changed))
    limit(dates.modified);
  if (entry == nullptr && saturated(dates.accessed) > settings().start_time) limit(dates.accessed);
  limit(dates.changed);
  return dates;
}

}  // namespace

void start_dating_files() {
  if (!dates_all_files()) return;
  timespec real{};
  raw_syscall(SYS_clock_gettime, CLOCK_REALTIME_COARSE, &real);  // The clock that dates files.
  file_times().real_start = saturated(real);
}

void note_entry_changed(const Call& call, std::size_t path, bool has_folder) {
  if (!dates_all_files()) return;
  const int folder = has_folder ? call.get<int>(path - 1) : AT_FDCWD;
  date_parent(folder, call.get<const char*>(path));
  constexpr std::array<long, 6> kMakers{SYS_mkdir,   SYS_mkdirat, SYS_mknod,
                                        SYS_mknodat, SYS_symlink, SYS_symlinkat};
  if (std::ranges::count(kMakers, call.number) != 0)
    date_path(folder, call.get<const char*>(path), AT_SYMLINK_NOFOLLOW);
}

void note_file_written(int fd) {
  const Description* description = describe(fd);
  if (description == nullptr || description->file == 0) return;
  // The program may have inherited it.
  if (file_times().files.find(description->file) == nullptr && !is_captured_output(*description))
    note_path_changed(fd, "", true);
  FileTimes::Entry date = is_captured_output(*description) ? FileTimes::Entry{now(), now()} : present_date();
  if (const FileTimes::Entry* earlier = file_times().files.find(description->file))
    date.tick = std::max(date.tick, earlier->tick);
  file_times().files[description->file] = date;
}

void note_if_file_is_new(int fd, int flags) {
  if ((flags & (O_CREAT | O_TRUNC)) == 0 && (flags & O_TMPFILE) != O_TMPFILE) return;
  struct stat status{};
  if (raw_syscall(SYS_fstat, fd, &status) != 0 || !S_ISREG(status.st_mode)) return;
  file_times().created[file_key(status)] = true;
  if (status.st_size != 0) return;
  set_date(status, now());
  file_times().births[file_key(status)] = now();
  if ((flags & O_CREAT) == 0 || !dates_all_files()) return;
  std::array<char, PATH_MAX> path{};
  if (raw_syscall(SYS_readlink, short_path(Text("/proc/self/fd/", fd)), path.data(), path.size() - 1) > 0)
    date_parent(AT_FDCWD, path.data());
}

bool has_asked_to_create(std::uint64_t file) { return file_times().created.find(file) != nullptr; }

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
    set_date(status, is_now ? now() : kNever);
  }
  return 0;
}

long get_file_status(const Call& call) {
  if (const long error = call.pass_on(); error != 0) return error;
  if (call.number == SYS_statx) {
    auto& status = *call.get<struct statx*>(4);
    const auto in = [](statx_timestamp date) { return timespec{date.tv_sec, date.tv_nsec}; };
    const auto out = [](timespec date) {
      return statx_timestamp{date.tv_sec, static_cast<std::uint32_t>(date.tv_nsec), 0};
    };
    const std::uint64_t file = file_key(status);
    look_at_dates(call, file, status.stx_size == 0);
    const Dates dates =
        dates_of(status.stx_mode, file, {in(status.stx_atime), in(status.stx_mtime), in(status.stx_ctime)});
    status.stx_atime = out(dates.accessed);
    status.stx_mtime = out(dates.modified);
    status.stx_ctime = out(dates.changed);
    // Linux dates files by the tick, so one that is written as soon as it is made has a single date.
    constexpr std::chrono::milliseconds kLongestTick{10};
    const VirtualTime* birth = file_times().births.find(file_key(status));
    if (birth != nullptr) status.stx_btime = out(to_absolute(*birth));
    if (saturated(in(status.stx_btime)) + (birth != nullptr ? kLongestTick : Nanoseconds{}) >
        saturated(dates.changed))
      status.stx_btime = status.stx_ctime;
    return 0;
  }
  auto& status = *call.get<struct stat*>(call.number == SYS_newfstatat ? 2 : 1);
  look_at_dates(call, file_key(status), status.st_size == 0);
  const Dates dates =
      dates_of(status.st_mode, file_key(status), {status.st_atim, status.st_mtim, status.st_ctim});
  status.st_atim = dates.accessed;
  status.st_mtim = dates.modified;
  status.st_ctim = dates.changed;
  return 0;
}

}  // namespace reweave::engine

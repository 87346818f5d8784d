#include "engine/snapshot/effects.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <initializer_list>

namespace reweave::engine::snapshot {
namespace {

constexpr std::size_t kCallNumbers = 512;

// clang-format off
constexpr std::array<Effect, kCallNumbers> kEffects = [] {
  std::array<Effect, kCallNumbers> effects{};
  effects.fill(Effect::irreversible);
  const auto list = [&](Effect effect, std::initializer_list<long> numbers) {
    for (const long number : numbers) effects[number] = effect;
  };
  list(Effect::none, {
      SYS_access, SYS_faccessat, SYS_faccessat2, SYS_stat, SYS_lstat, SYS_fstat, SYS_newfstatat, SYS_statx,
      SYS_statfs, SYS_fstatfs, SYS_readlink, SYS_readlinkat, SYS_getcwd, SYS_getxattr, SYS_lgetxattr,
      SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr, SYS_fadvise64, SYS_readahead,
      SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups,
      SYS_getppid, SYS_getsid, SYS_capget, SYS_getrlimit, SYS_getrusage, SYS_times, SYS_sysinfo, SYS_uname,
      SYS_getpriority, SYS_ioprio_get, SYS_getcpu, SYS_getrandom, SYS_get_mempolicy, SYS_mincore,
      SYS_sched_getaffinity, SYS_sched_getscheduler, SYS_sched_getparam, SYS_sched_getattr, SYS_sched_yield,
      SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_sched_rr_get_interval,
      SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_time, SYS_nanosleep, SYS_clock_nanosleep,
      SYS_futex, SYS_process_vm_readv, SYS_process_vm_writev,
      // The mask and the thread pointer are always put back, and a signal that is still pending is noticed.
      SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_arch_prctl,
      // Only the thread that lends a fiber its control block makes these. See platform/thread_block.h.
      SYS_set_tid_address, SYS_exit});
  list(Effect::reveals_process_id, {SYS_getpid, SYS_gettid, SYS_getpgrp, SYS_getpgid});
  list(Effect::changes_memory, {SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect});
  list(Effect::changes_umask, {SYS_umask});
  list(Effect::changes_directory, {SYS_chdir, SYS_fchdir});
  list(Effect::changes_process, {
      SYS_setrlimit, SYS_setpriority, SYS_sched_setaffinity, SYS_set_mempolicy, SYS_personality});
  list(Effect::opens_to_write, {SYS_creat});
  list(Effect::makes_descriptor, {
      SYS_dup, SYS_pipe, SYS_pipe2, SYS_socket, SYS_socketpair, SYS_accept, SYS_accept4, SYS_eventfd,
      SYS_eventfd2, SYS_epoll_create, SYS_epoll_create1, SYS_memfd_create, SYS_inotify_init,
      SYS_inotify_init1, SYS_recvmsg, SYS_recvmmsg});
  list(Effect::reads_descriptor, {
      SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_lseek, SYS_getdents, SYS_getdents64});
  list(Effect::writes_descriptor, {SYS_write, SYS_writev});
  list(Effect::closes_descriptor, {SYS_close});
  list(Effect::replaces_descriptor, {SYS_dup2, SYS_dup3});
  list(Effect::changes_files, {
      SYS_mkdir, SYS_mkdirat, SYS_rmdir, SYS_unlink, SYS_unlinkat, SYS_rename, SYS_renameat, SYS_renameat2,
      SYS_link, SYS_linkat, SYS_symlink, SYS_symlinkat, SYS_mknod, SYS_mknodat, SYS_truncate, SYS_chmod,
      SYS_fchmod, SYS_fchmodat, SYS_chown, SYS_fchown, SYS_lchown, SYS_fchownat, SYS_utime, SYS_utimes,
      SYS_utimensat, SYS_futimesat, SYS_bind});
  list(Effect::reaches_out, {
      SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync,
      SYS_sync_file_range, SYS_msync, SYS_flock, SYS_sendfile, SYS_splice, SYS_tee, SYS_copy_file_range,
      SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_ctl, SYS_epoll_wait, SYS_epoll_pwait,
      SYS_epoll_pwait2, SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_listen, SYS_connect, SYS_shutdown,
      SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
      SYS_setsockopt, SYS_kill, SYS_tkill, SYS_wait4, SYS_waitid});
  list(Effect::exits, {SYS_exit_group});
  return effects;
}();
// clang-format on

bool is_one_of(long value, std::initializer_list<long> values) {
  return std::ranges::count(values, value) != 0;
}

Effect effect_of_open(long flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY ? Effect::opens_to_read
                                                               : Effect::opens_to_write;
}

Effect effect_of_fcntl(int command) {
  if (is_one_of(command, {F_GETFD, F_GETFL, F_GETLK, F_OFD_GETLK, F_GETPIPE_SZ, F_GET_SEALS}))
    return Effect::none;
  if (is_one_of(command, {F_DUPFD, F_DUPFD_CLOEXEC})) return Effect::makes_descriptor;
  if (is_one_of(command, {F_SETFD, F_SETLK, F_SETLKW})) return Effect::changes_descriptor;
  return is_one_of(command, {F_SETFL, F_OFD_SETLK, F_OFD_SETLKW, F_SETPIPE_SZ, F_ADD_SEALS, F_SET_RW_HINT})
             ? Effect::reaches_out
             : Effect::irreversible;
}

Effect effect_of_ioctl(unsigned request) {
  if (is_one_of(request, {TCGETS, TIOCGWINSZ})) return Effect::none;
  if (is_one_of(request, {FIOCLEX, FIONCLEX})) return Effect::changes_descriptor;
  return is_one_of(request, {FIONREAD, FIONBIO, SIOCOUTQ, SIOCATMARK, SIOCGIFINDEX, SIOCGIFNAME, SIOCGIFCONF,
                             SIOCGIFFLAGS, SIOCGIFADDR})
             ? Effect::reaches_out
             : Effect::irreversible;
}

Effect effect_of_advice(int advice) {
  if (is_one_of(advice, {MADV_DONTNEED, MADV_FREE})) return Effect::changes_memory;
  return is_one_of(advice, {MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_HUGEPAGE,
                            MADV_NOHUGEPAGE, MADV_DONTDUMP, MADV_DODUMP})
             ? Effect::none
             : Effect::irreversible;
}

Effect unless(bool is_irreversible, Effect effect) { return is_irreversible ? Effect::irreversible : effect; }

}  // namespace

Effect effect_of(long number, const SystemCallWords& words) {
  const auto word = [&](std::size_t index) { return static_cast<int>(words[index]); };
  switch (number) {
    case SYS_open:
      return effect_of_open(words[1]);
    case SYS_openat:
      return effect_of_open(words[2]);
    case SYS_fcntl:
      return effect_of_fcntl(word(1));
    case SYS_ioctl:
      return effect_of_ioctl(static_cast<unsigned>(words[1]));
    case SYS_madvise:
      return effect_of_advice(word(2));
    case SYS_mmap:
      return unless((word(3) & (MAP_GROWSDOWN | MAP_HUGETLB)) != 0, Effect::changes_memory);
    case SYS_rt_sigaction:
      return words[1] != 0 ? Effect::changes_action : Effect::none;
    case SYS_prlimit64:
      return words[2] == 0 ? Effect::none : unless(word(0) != 0, Effect::changes_process);
    case SYS_membarrier:
      return is_one_of(word(0),
                       {MEMBARRIER_CMD_QUERY, MEMBARRIER_CMD_GLOBAL, MEMBARRIER_CMD_PRIVATE_EXPEDITED})
                 ? Effect::none
                 : Effect::changes_process;
    case SYS_prctl:
      // The engine lets the cycle counter be read only for a moment.
      return unless(
          !is_one_of(word(0), {PR_GET_NAME, PR_GET_DUMPABLE, PR_CAPBSET_READ, PR_GET_TSC, PR_SET_TSC}),
          Effect::none);
    default:
      return static_cast<std::size_t>(number) < kCallNumbers ? kEffects[number] : Effect::irreversible;
  }
}

}  // namespace reweave::engine::snapshot

#include "engine/kernel/dispatch/passed_calls.h"

#include <linux/aio_abi.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/scratch.h"
#include "engine/protocol/unmodelled.h"

namespace reweave::engine {
namespace {

// clang-format off
constexpr auto kCallsThatWakeNoTask = std::to_array<long>({
    // Memory.
    SYS_brk, SYS_mprotect,  SYS_madvise, SYS_mincore, SYS_msync, SYS_mlock, SYS_mlock2,
    SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_membarrier, SYS_mbind, SYS_set_mempolicy,
    SYS_get_mempolicy, SYS_move_pages, SYS_migrate_pages, SYS_memfd_create, SYS_pkey_alloc, SYS_pkey_free,
    SYS_pkey_mprotect, SYS_remap_file_pages, SYS_process_vm_readv, SYS_shmget, 
    SYS_shmctl,
    // Files and folders.
    SYS_lseek, SYS_pread64, SYS_preadv, SYS_getdents, SYS_getcwd, SYS_chdir, SYS_fchdir,
    SYS_chroot, SYS_readlink, SYS_readlinkat, SYS_statfs, SYS_fstatfs, SYS_fchmod, SYS_fchown, SYS_futimesat,
    SYS_umask, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_fsetxattr, SYS_fremovexattr, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
    SYS_fadvise64, SYS_readahead, SYS_name_to_handle_at, SYS_inotify_init, SYS_inotify_init1,
    SYS_inotify_add_watch, SYS_inotify_rm_watch,
    // The process, its limits and the machine.
    SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_setuid,
    SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setfsuid, SYS_setfsgid,
    SYS_setgroups, SYS_capget, SYS_capset, SYS_getpgrp, SYS_setpgid, SYS_setsid, SYS_getrlimit, SYS_setrlimit,
    SYS_uname, SYS_personality, SYS_arch_prctl, SYS_sched_get_priority_min, SYS_sched_get_priority_max,
    SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_adjtimex, SYS_clock_adjtime, SYS_kcmp,
    // What these wake can only be waiting in the kernel, or on a descriptor that is external.
    SYS_semget, SYS_semctl, SYS_semop, SYS_semtimedop, SYS_msgget, SYS_msgctl, SYS_msgsnd, SYS_msgrcv,
    SYS_mq_open, SYS_mq_unlink, SYS_mq_getsetattr, SYS_mq_timedsend, SYS_mq_timedreceive, SYS_pidfd_open,
    SYS_io_setup, SYS_io_destroy, SYS_io_getevents, SYS_io_pgetevents, SYS_io_cancel,
});
// clang-format on

/// The kernel writes to a request's eventfd when the request is done, so a wait on that is external.
void expect_completions(std::span<const iocb* const> requests) {
  for (const iocb* request : requests) {
    if ((request->aio_flags & IOCB_FLAG_RESFD) == 0) continue;
    const Description* description = describe(static_cast<int>(request->aio_resfd));
    if (description != nullptr && description->link != nullptr) make_external(*description->link);
  }
}

}  // namespace

long pass_on_unserved(const Call& call) {
  note_files_touched();
  const long result = call.pass_on();
  if (result == -ENOSYS || std::ranges::count(kCallsThatWakeNoTask, call.number) != 0) return result;
  note_unmodelled(Unmodelled::system_calls);
  note_uncontrolled_wake(name_system_call(call.number));
  if (call.number == SYS_io_submit && result > 0)
    expect_completions({call.get<const iocb* const*>(2), static_cast<std::size_t>(result)});
  return result;
}

}  // namespace reweave::engine

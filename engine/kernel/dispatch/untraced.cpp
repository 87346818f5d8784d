#include "engine/kernel/dispatch/untraced.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/platform/system_call_source.h"
#include "engine/protocol/hash.h"

namespace reweave::engine {
namespace {

/// The uses of one thing since the run last had only one task.
struct Uses {
  std::uint64_t era;
  TaskId first;
  bool has_others;
  bool is_changed;
};

}  // namespace

struct UntracedUses {
  Map<Uses> untraced_uses;
  /// The files that have been written since the run first had two tasks.
  Map<bool> written_files;
  /// How the program can use each file that it has mapped.
  Map<Access> mapped_files;
};

namespace {

UntracedUses& untraced() { return *this_run().untraced; }

bool is_searched() { return lane().plan.method == Method::exhaustive; }

/// Reading moves the offset, which the duplicates of a descriptor share.
void use_file(Task& task, int fd, Access contents, bool moves_offset) {
  const Description* description = describe(fd);
  if (description != nullptr && description->link != nullptr) return;
  note_untraced_use(task, Untraced::descriptor, static_cast<std::uint64_t>(fd), Access::read);
  if (description == nullptr || description->file == 0 || is_captured_output(*description)) return;
  if (moves_offset)
    note_untraced_use(task, Untraced::descriptor, reinterpret_cast<std::uintptr_t>(description),
                      Access::write);
  note_untraced_use(task, Untraced::file, description->file, contents);
  // Several tasks may have filled a stream's buffer, which one then flushes.
  if (contents == Access::write && bubble().tasks.size() > 1)
    untraced().written_files[description->file] = true;
  if (contents == Access::read && untraced().written_files.find(description->file) != nullptr)
    add_trait(trait::kUnmodelledOrder);
}

/// A step leaves out what goes through a mapping of the file, or through a stream's buffer on its way there.
void use_traced_file(const Call& call) {
  const bool reads = call.task.pending.op == Op::read_file;
  const Description* description = find_description(call.fd());
  if ((!reads && call.task.pending.op != Op::write_file) || description == nullptr) return;
  const Access* mapped = untraced().mapped_files.find(description->file);
  if (mapped != nullptr && bubble().unfinished > 1 && conflict(*mapped, reads ? Access::read : Access::write))
    add_trait(trait::kUnmodelledOrder);
  // The program's own calls of write come through the interposer.
  if (call.number == SYS_write && source_of_system_call(call.code) == SystemCallSource::libc)
    untraced().written_files[description->file] = true;
  if (reads && description->file != 0 && untraced().written_files.find(description->file) != nullptr)
    add_trait(trait::kUnmodelledOrder);
}

/// The commonest calls that need nothing of their process but the descriptor.
bool is_on_open_descriptor(long number) {
  constexpr auto kCalls = std::to_array<long>({SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_close,
                                               SYS_fcntl, SYS_ioctl, SYS_lseek, SYS_pread64, SYS_setsockopt});
  return std::ranges::count(kCalls, number) != 0;
}

void use_mapping(const Call& call) {
  if ((call.get<int>(3) & MAP_ANONYMOUS) != 0) return;
  const Access access = (call.get<int>(3) & MAP_SHARED) != 0 ? Access::write : Access::read;
  use_file(call.task, call.get<int>(4), access, false);
  if (const Description* description = describe(call.get<int>(4));
      description != nullptr && description->file != 0) {
    Access& mapped = untraced().mapped_files[description->file];
    mapped = std::max(mapped, access);
  }
}

/// How a call uses what all threads of a process have in common. A call that is not listed may change it.
Access use_of_process(long number) {
  switch (number) {
    // These read the working directory, the umask, the limits or the file system.
    case SYS_open:
    case SYS_openat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_statfs:
    case SYS_access:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlink:
    case SYS_readlinkat:
    case SYS_getcwd:
    case SYS_getrlimit:
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_getpgid:
    case SYS_getpgrp:
      return Access::read;
    // These are steps, or concern only their caller, its memory or things that never change.
    case SYS_accept:
    case SYS_accept4:
    case SYS_bind:
    case SYS_brk:
    case SYS_clock_getres:
    case SYS_clock_gettime:
    case SYS_clock_nanosleep:
    case SYS_connect:
    case SYS_dup:
    case SYS_epoll_create:
    case SYS_epoll_create1:
    case SYS_epoll_ctl:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_epoll_wait:
    case SYS_eventfd:
    case SYS_eventfd2:
    case SYS_exit_group:
    case SYS_fadvise64:
    case SYS_fdatasync:
    case SYS_fsync:
    case SYS_futex:
    case SYS_getcpu:
    case SYS_getpeername:
    case SYS_getpid:
    case SYS_getppid:
    case SYS_getrandom:
    case SYS_getsockname:
    case SYS_getsockopt:
    case SYS_gettid:
    case SYS_gettimeofday:
    case SYS_listen:
    case SYS_madvise:
    case SYS_membarrier:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_nanosleep:
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_prctl:
    case SYS_pselect6:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_rt_sigprocmask:
    case SYS_sched_getaffinity:
    case SYS_sched_yield:
    case SYS_select:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
    case SYS_setsockopt:
    case SYS_shutdown:
    case SYS_sigaltstack:
    case SYS_socket:
    case SYS_socketpair:
    case SYS_time:
    case SYS_timerfd_create:
    case SYS_timerfd_gettime:
    case SYS_timerfd_settime:
    case SYS_uname:
      return Access::none;
    default:
      return Access::write;
  }
}

}  // namespace

void note_untraced_use(Task& task, Untraced kind, std::uint64_t which, Access access) {
  if (!is_searched() || access == Access::none || bubble().unfinished < 2) return;
  Uses& uses = untraced().untraced_uses[hash_words(kind, which)];
  if (uses.era != bubble().crowded_since) uses = {.era = bubble().crowded_since, .first = task.id};
  uses.has_others = uses.has_others || uses.first != task.id;
  uses.is_changed = uses.is_changed || access == Access::write;
  if (uses.has_others && uses.is_changed) add_trait(trait::kUnmodelledOrder);
}

void note_untraced_uses(const Call& call, bool is_traced) {
  if (!is_searched()) return;
  Task& task = call.task;
  if (is_traced) {
    use_traced_file(call);
    // A path starts at the working directory, and making a file or a descriptor depends on the limits.
    return note_untraced_use(task, Untraced::process, 0,
                             is_on_open_descriptor(call.number) ? Access::none : Access::read);
  }
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_getdents64:
      return use_file(task, call.fd(), Access::read, true);
    case SYS_pread64:
    case SYS_preadv:
    case SYS_fstat:
      return use_file(task, call.fd(), Access::read, false);
    case SYS_write:
    case SYS_writev:
      return use_file(task, call.fd(), Access::write, true);
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_ftruncate:
    case SYS_fallocate:
      return use_file(task, call.fd(), Access::write, false);
    case SYS_lseek:
    case SYS_fcntl:
    case SYS_ioctl:
      return use_file(task, call.fd(), Access::none, true);
    case SYS_mmap:
      return use_mapping(call);
    case SYS_close:
    case SYS_dup2:
    case SYS_dup3:
      return note_untraced_use(task, Untraced::descriptor,
                               call.get<unsigned>(call.number == SYS_close ? 0 : 1), Access::write);
    case SYS_prlimit64:
      return note_untraced_use(task, Untraced::process, 0, call.words[2] != 0 ? Access::write : Access::read);
    default:
      return note_untraced_use(task, Untraced::process, 0, use_of_process(call.number));
  }
}

}  // namespace reweave::engine

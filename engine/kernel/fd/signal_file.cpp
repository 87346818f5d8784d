#include "engine/kernel/fd/signal_file.h"

#include <sys/signalfd.h>

#include <cerrno>
#include <cstring>

#include "engine/core/state.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/signal/signals.h"

namespace reweave::engine {

struct SignalFiles {
  Vector<Description*> files;
};

namespace {

SignalFiles& signal_files() { return *this_process().signal_files; }

signalfd_siginfo as_record(const siginfo_t& info) {
  signalfd_siginfo record{};
  record.ssi_signo = static_cast<std::uint32_t>(info.si_signo);
  record.ssi_code = info.si_code;
  if (info.si_code == SI_TIMER) {
    record.ssi_tid = static_cast<std::uint32_t>(info.si_timerid);
    record.ssi_overrun = static_cast<std::uint32_t>(info.si_overrun);
  } else {
    record.ssi_pid = static_cast<std::uint32_t>(info.si_pid);
    record.ssi_uid = info.si_uid;
  }
  if (info.si_signo == SIGCHLD && info.si_code > 0) {
    record.ssi_status = info.si_status;
  } else {
    record.ssi_int = info.si_int;
    record.ssi_ptr = reinterpret_cast<std::uint64_t>(info.si_ptr);
  }
  return record;
}

}  // namespace

long make_signal_file(const Call& call) {
  const int flags = call.number == SYS_signalfd4 ? call.get<int>(3) : 0;
  if ((flags & ~(SFD_NONBLOCK | SFD_CLOEXEC)) != 0) return -EINVAL;
  const bool is_new = call.fd() == -1;
  const long fd =
      is_new ? adopt(call, raw_syscall(SYS_eventfd2, 0, flags), FileKind::signals, "signalfd") : call.fd();
  if (is_new && fd < 0) return fd;
  Description* description = describe(static_cast<int>(fd));
  if (description == nullptr) return -EBADF;
  if (description->kind != FileKind::signals) return -EINVAL;
  if (is_new) signal_files().files.push(description);
  description->signals = *call.get<const SignalSet*>(1);
  note_listening();
  watch_pending_signals(refresh_signal_files);
  refresh_signal_files();
  return fd;
}

long read_signal_file(Task& task, const Description& description, std::span<const iovec> buffers) {
  if (buffers.empty() || buffers[0].iov_len < sizeof(signalfd_siginfo)) return -EINVAL;
  std::size_t size = 0;
  for (siginfo_t info; size + sizeof(signalfd_siginfo) <= buffers[0].iov_len &&
                       take_signal(task, description.signals, info);) {
    const signalfd_siginfo record = as_record(info);
    std::memcpy(static_cast<char*>(buffers[0].iov_base) + size, &record, sizeof record);
    size += sizeof record;
  }
  if (size > 0) return static_cast<long>(size);
  // What is pending is for another task, and must not wake this one again and again.
  std::uint64_t count = 0;
  const int fd = descriptor_of(description);
  if (ready_events(fd, POLLIN) != 0) raw_syscall(SYS_read, fd, &count, sizeof count);
  return -EAGAIN;
}

void refresh_signal_files() {
  for (Description* file : signal_files().files) {
    const int fd = descriptor_of(*file);
    if (fd < 0) continue;
    std::uint64_t count = 1;
    if ((all_pending_signals() & file->signals) != 0) {
      raw_syscall(SYS_write, fd, &count, sizeof count);
      notify(*file->link);
    } else if (ready_events(fd, POLLIN) != 0) {
      raw_syscall(SYS_read, fd, &count, sizeof count);
    }
  }
}

void inherit_signal_files(const Process& parent) {
  if (parent.signal_files.if_made() == nullptr) return;
  for (const Description* old : parent.signal_files.if_made()->files) {
    if (descriptor_of(*old) < 0) continue;
    Description& own =
        make_description(FileKind::signals, make_link(descriptor_of(*old), "signalfd", nullptr));
    own.signals = old->signals;
    const auto fresh = static_cast<int>(raw_syscall(SYS_eventfd2, 0, 0));
    for (int fd = -1; (fd = descriptor_of(*old)) >= 0; install(fd, own)) move_onto(fresh, fd);
    raw_syscall(SYS_close, fresh);
    signal_files().files.push(&own);
    watch_pending_signals(refresh_signal_files);
  }
}

}  // namespace reweave::engine

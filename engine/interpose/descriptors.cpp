// Interposes the common calls on pipes and event descriptors.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/interpose/call.h"

REWEAVE_INTERPOSER ssize_t read(int fd, void* buffer, size_t size) {
  REWEAVE_SYSTEM_CALL(read, (fd, buffer, size), SYS_read, fd, buffer, size);
}

REWEAVE_INTERPOSER ssize_t write(int fd, const void* buffer, size_t size) {
  REWEAVE_SYSTEM_CALL(write, (fd, buffer, size), SYS_write, fd, buffer, size);
}

REWEAVE_INTERPOSER ssize_t readv(int fd, const iovec* buffers, int count) {
  REWEAVE_SYSTEM_CALL(readv, (fd, buffers, count), SYS_readv, fd, buffers, count);
}

REWEAVE_INTERPOSER ssize_t writev(int fd, const iovec* buffers, int count) {
  REWEAVE_SYSTEM_CALL(writev, (fd, buffers, count), SYS_writev, fd, buffers, count);
}

REWEAVE_INTERPOSER int close(int fd) { REWEAVE_SYSTEM_CALL(close, (fd), SYS_close, fd); }

REWEAVE_INTERPOSER int pipe(int fds[2]) noexcept { REWEAVE_SYSTEM_CALL(pipe, (fds), SYS_pipe, fds); }

REWEAVE_INTERPOSER int pipe2(int fds[2], int flags) noexcept {
  REWEAVE_SYSTEM_CALL(pipe2, (fds, flags), SYS_pipe2, fds, flags);
}

REWEAVE_INTERPOSER int poll(pollfd* entries, nfds_t count, int timeout) {
  REWEAVE_SYSTEM_CALL(poll, (entries, count, timeout), SYS_poll, entries, count, timeout);
}

REWEAVE_INTERPOSER int select(int limit, fd_set* reads, fd_set* writes, fd_set* errors, timeval* timeout) {
  REWEAVE_SYSTEM_CALL(select, (limit, reads, writes, errors, timeout), SYS_select, limit, reads, writes,
                      errors, timeout);
}

REWEAVE_INTERPOSER int epoll_create(int size) noexcept {
  REWEAVE_SYSTEM_CALL(epoll_create, (size), SYS_epoll_create, size);
}

REWEAVE_INTERPOSER int epoll_create1(int flags) noexcept {
  REWEAVE_SYSTEM_CALL(epoll_create1, (flags), SYS_epoll_create1, flags);
}

REWEAVE_INTERPOSER int epoll_ctl(int set, int command, int fd, epoll_event* event) noexcept {
  REWEAVE_SYSTEM_CALL(epoll_ctl, (set, command, fd, event), SYS_epoll_ctl, set, command, fd, event);
}

REWEAVE_INTERPOSER int epoll_wait(int set, epoll_event* events, int most, int timeout) {
  REWEAVE_SYSTEM_CALL(epoll_wait, (set, events, most, timeout), SYS_epoll_wait, set, events, most, timeout);
}

REWEAVE_INTERPOSER int epoll_pwait(int set, epoll_event* events, int most, int timeout,
                                   const sigset_t* mask) {
  REWEAVE_SYSTEM_CALL(epoll_pwait, (set, events, most, timeout, mask), SYS_epoll_pwait, set, events, most,
                      timeout, mask);
}

REWEAVE_INTERPOSER int eventfd(unsigned value, int flags) noexcept {
  REWEAVE_SYSTEM_CALL(eventfd, (value, flags), SYS_eventfd2, value, flags);
}

REWEAVE_INTERPOSER int timerfd_create(clockid_t clock, int flags) noexcept {
  REWEAVE_SYSTEM_CALL(timerfd_create, (clock, flags), SYS_timerfd_create, clock, flags);
}

REWEAVE_INTERPOSER int timerfd_settime(int fd, int flags, const itimerspec* setting,
                                       itimerspec* old) noexcept {
  REWEAVE_SYSTEM_CALL(timerfd_settime, (fd, flags, setting, old), SYS_timerfd_settime, fd, flags, setting,
                      old);
}

REWEAVE_INTERPOSER int timerfd_gettime(int fd, itimerspec* setting) noexcept {
  REWEAVE_SYSTEM_CALL(timerfd_gettime, (fd, setting), SYS_timerfd_gettime, fd, setting);
}

// The kernel changes the timeouts of these two, and glibc hides that.

REWEAVE_INTERPOSER int ppoll(pollfd* entries, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  timespec copy = timeout != nullptr ? *timeout : timespec{};
  REWEAVE_SYSTEM_CALL(ppoll, (entries, count, timeout, mask), SYS_ppoll, entries, count,
                      timeout != nullptr ? &copy : nullptr, mask);
}

REWEAVE_INTERPOSER int pselect(int limit, fd_set* reads, fd_set* writes, fd_set* errors,
                               const timespec* timeout, const sigset_t* mask) {
  timespec copy = timeout != nullptr ? *timeout : timespec{};
  REWEAVE_SYSTEM_CALL(pselect, (limit, reads, writes, errors, timeout, mask), SYS_pselect6, limit, reads,
                      writes, errors, timeout != nullptr ? &copy : nullptr, &mask);
}

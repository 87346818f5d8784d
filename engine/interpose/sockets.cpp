// Interposes the common calls on sockets.
#include <sys/socket.h>

#include "engine/interpose/call.h"
#include "engine/kernel/net/tcp_sharing.h"
#include "engine/worker/start.h"

using namespace reweave::engine;

REWEAVE_INTERPOSER int socket(int family, int type, int protocol) noexcept {
  REWEAVE_SYSTEM_CALL(socket, (family, type, protocol), SYS_socket, family, type, protocol);
}

REWEAVE_INTERPOSER int socketpair(int family, int type, int protocol, int fds[2]) noexcept {
  REWEAVE_SYSTEM_CALL(socketpair, (family, type, protocol, fds), SYS_socketpair, family, type, protocol, fds);
}

REWEAVE_INTERPOSER int listen(int fd, int backlog) noexcept {
  REWEAVE_SYSTEM_CALL(listen, (fd, backlog), SYS_listen, fd, backlog);
}

REWEAVE_INTERPOSER int accept(int fd, sockaddr* address, socklen_t* size) {
  REWEAVE_SYSTEM_CALL(accept, (fd, address, size), SYS_accept, fd, address, size);
}

REWEAVE_INTERPOSER int accept4(int fd, sockaddr* address, socklen_t* size, int flags) {
  REWEAVE_SYSTEM_CALL(accept4, (fd, address, size, flags), SYS_accept4, fd, address, size, flags);
}

REWEAVE_INTERPOSER int shutdown(int fd, int how) noexcept {
  REWEAVE_SYSTEM_CALL(shutdown, (fd, how), SYS_shutdown, fd, how);
}

REWEAVE_INTERPOSER ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  REWEAVE_SYSTEM_CALL(recv, (fd, buffer, size, flags), SYS_recvfrom, fd, buffer, size, flags);
}

REWEAVE_INTERPOSER ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* address,
                                    socklen_t* address_size) {
  REWEAVE_SYSTEM_CALL(recvfrom, (fd, buffer, size, flags, address, address_size), SYS_recvfrom, fd, buffer,
                      size, flags, address, address_size);
}

REWEAVE_INTERPOSER ssize_t recvmsg(int fd, msghdr* message, int flags) {
  REWEAVE_SYSTEM_CALL(recvmsg, (fd, message, flags), SYS_recvmsg, fd, message, flags);
}

REWEAVE_INTERPOSER ssize_t send(int fd, const void* buffer, size_t size, int flags) {
  REWEAVE_SYSTEM_CALL(send, (fd, buffer, size, flags), SYS_sendto, fd, buffer, size, flags);
}

REWEAVE_INTERPOSER ssize_t sendto(int fd, const void* buffer, size_t size, int flags, const sockaddr* address,
                                  socklen_t address_size) {
  REWEAVE_SYSTEM_CALL(sendto, (fd, buffer, size, flags, address, address_size), SYS_sendto, fd, buffer, size,
                      flags, address, address_size);
}

REWEAVE_INTERPOSER ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  REWEAVE_SYSTEM_CALL(sendmsg, (fd, message, flags), SYS_sendmsg, fd, message, flags);
}

REWEAVE_INTERPOSER int connect(int fd, const sockaddr* address, socklen_t size) {
  if (long result = 0; !is_worker() && connect_from_child(fd, address, size, result))
    return static_cast<int>(to_glibc(result));
  REWEAVE_SYSTEM_CALL(connect, (fd, address, size), SYS_connect, fd, address, size);
}

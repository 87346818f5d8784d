// Sockets. A connection between two tasks is durable; any other is external.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "engine/system/call.h"
#include "engine/system/descriptors.h"

namespace reweave::engine {

struct Backlog;
struct SocketOption;

struct Address {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local{};
  };
  socklen_t size = 0;

  /// Gives it to the program, cut to `*room` bytes.
  void copy_to(void* out, socklen_t* room) const;
};

struct Socket {
  int family = AF_UNSPEC;  ///< As the program sees it. Only set for a stream that the bubble made.
  bool listening = false;
  bool has_stopped_listening = false;
  /// The kernel's socket is a Unix one. See loopback.h.
  bool stands_in_for_tcp = false;
  bool has_written_to_closed_peer = false;
  bool has_shut_writing = false;
  bool closed = false;
  int lingering_fd = -1;  ///< See linger().
  int error = 0;          ///< For SO_ERROR.

  Address name;  ///< Empty unless it is bound within the bubble.
  Address peer_name;
  Address kernel_name;      ///< Of a listener that stands in for TCP.
  std::uint64_t inode = 0;  ///< Of a Unix socket's path.
  Description* next_bound = nullptr;

  // The connections from tasks that a listener has yet to accept.
  Description* first_pending = nullptr;
  Description* last_pending = nullptr;
  Description* next_pending = nullptr;
  bool has_had_clients = false;

  SocketOption* options = nullptr;
  Backlog* backlog = nullptr;
};

/// The open sockets that are bound within the bubble, through Socket::next_bound.
Description*& bound_sockets();

long make_socket(const Call& call);
long make_socket_pair(const Call& call);
long bind_socket(const Call& call);
long listen_on_socket(const Call& call);
long connect_socket(const Call& call);

/// accept and accept4.
long accept_connection(const Call& call);

long shut_down_socket(const Call& call);

/// getsockname and getpeername.
long name_socket(const Call& call);

/// Call when its last descriptor is closed.
void close_socket(Task& task, Description& description);

/// An `int` option of SOL_SOCKET, as the kernel has it.
int socket_option(int fd, int name);

}  // namespace reweave::engine

// Sockets. A connection between two tasks is durable; any other is external.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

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
  int family =
      AF_UNSPEC;  ///< As the program sees it. Only set for a TCP or Unix socket that the bubble made.
  bool takes_datagrams = false;
  bool listening = false;
  bool has_stopped_listening = false;
  /// The kernel's socket is a Unix one. See loopback.h.
  bool stands_in_for_tcp = false;
  bool has_written_to_closed_peer = false;
  bool has_shut_writing = false;
  bool closed = false;
  int lingering_fd = -1;  ///< See keep_open_until_flushed().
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
  bool may_go_to_child = false;  ///< Of a pending connection, which is external until a task accepts it.

  // See gateway.h.
  bool has_gateway = false;
  int outside_fd = -1;  ///< Of a pending connection that came through the gateway.

  Description* destination = nullptr;  ///< Where a datagram socket is connected, if that is in the bubble.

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

/// Puts a connection last in a listener's queue.
void add_pending(Description& listener, Description& accepted);

/// The bubble's socket to which a datagram goes. If there is none, returns null and makes `sender` external.
Description* find_destination(Task& task, Description& sender, const msghdr& message);

/// getsockname and getpeername.
long name_socket(const Call& call);

/// Call when its last descriptor is closed.
void close_socket(Task& task, Description& description);

/// An `int` option of SOL_SOCKET, as the kernel has it.
int socket_option(int fd, int name);

/// At the end of a run.
void explain_private_listeners();

}  // namespace reweave::engine

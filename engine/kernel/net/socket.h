// What the engine knows of a socket. A connection between two tasks is durable; any other is external.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"
#include "engine/kernel/net/address.h"

namespace reweave::engine {

class TcpSocket;
class UdpSocket;
struct SocketOption;

/// What lies under the descriptor of a TCP socket.
enum class Carrier : std::uint8_t {
  model,   ///< An unconnected TCP socket, which only keeps the options. See tcp.h.
  shared,  ///< A Unix socket, which a child can use too. See tcp_sharing.h.
  kernel,  ///< A real socket, which does everything. Only TCP has the other two.
};

struct Socket {
  int family = AF_UNSPEC;  ///< Only set for a TCP or Unix socket that the bubble made.
  Carrier carrier = Carrier::kernel;
  TcpSocket* tcp = nullptr;
  UdpSocket* udp = nullptr;         ///< Kept after the socket has been left to the kernel.
  SocketOption* options = nullptr;  ///< See socket_options.h.
  bool takes_datagrams = false;     ///< Of a Unix socket.
  bool listening = false;

  Address name;  ///< Empty unless it is bound within the bubble.
  Address peer_name;
  /// Of a shared listener, the name of its Unix socket. Of a connection in its queue, that of the client's.
  Address carrier_name;
  std::uint64_t inode = 0;  ///< Of a Unix socket's path.
  Description* next_server = nullptr;

  // The connections that a listener has yet to accept.
  Description* first_pending = nullptr;
  Description* last_pending = nullptr;
  Description* next_pending = nullptr;
  bool has_had_clients = false;
  bool may_go_to_child = false;  ///< Of a pending connection, which is external until a task accepts it.

  // See gateway.h.
  bool has_gateway = false;
  int outside_fd = -1;  ///< Of a pending connection that came through the gateway.

  Description* destination = nullptr;  ///< Where a datagram socket is connected, if that is in the bubble.
};

/// Null unless the description is a TCP socket whose state the run keeps.
inline TcpSocket* modelled_tcp(const Description& description) {
  const Socket* socket = description.socket;
  return socket != nullptr && socket->carrier == Carrier::model ? socket->tcp : nullptr;
}

inline bool is_udp(const Description& description) {
  return description.socket != nullptr && description.socket->udp != nullptr;
}

/// Null unless the description is a UDP socket whose state the run keeps.
inline UdpSocket* modelled_udp(const Description& description) {
  return description.model != nullptr && description.socket != nullptr ? description.socket->udp : nullptr;
}

/// The sockets that others can reach by name, through Socket::next_server: TCP listeners and bound Unix
/// sockets.
Description* first_server();
void add_server(Description& server);
/// Returns whether it was one.
bool remove_server(const Description& server);

/// Which names are taken is state that all sockets share. Adds it to the task's last step.
void use_socket_names(Task& task, Access access);

/// Call when a socket starts to wait for clients, and when one comes.
void expect_clients();
void note_client(Socket& server);

/// Puts a connection last in a listener's queue.
void add_pending(Description& listener, Description& accepted);
Description& take_pending(Socket& listener);

/// Makes the other end of a client's connection.
Description& make_accepted_end(Description& client);

/// Call when a task has accepted a task's connection as `fd`.
void install_accepted_end(Task& task, int fd, Description& accepted);

/// Whether a running child has a copy of it.
bool is_inherited(const Description& description);

/// Whether a task made the connection that was accepted as the Unix socket `fd`.
bool comes_from_task(int fd);

/// An `int` option, as the kernel has it.
int socket_option(int fd, int name, int level = SOL_SOCKET);

/// At the end of a run.
void explain_private_listeners();

}  // namespace reweave::engine

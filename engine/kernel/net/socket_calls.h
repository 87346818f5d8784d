// The system calls that make, name and connect sockets. The kernel carries them out, except for TCP and UDP
// within the run: see tcp_calls.h and udp_calls.h.
#pragma once

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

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

/// The bubble's socket to which a datagram goes. If there is none, returns null and makes `sender` external.
Description* find_destination(Task& task, Description& sender, const msghdr& message);

}  // namespace reweave::engine

// The system calls on UDP sockets whose state the run keeps. See udp.h.
//
// The real socket under the descriptor is never bound, and only keeps the options. A socket that needs more
// than the run can give is left to the kernel, and is external from then on: one that talks to another host
// or to another program's port, or that sets an option such as IP_PKTINFO. So are the sockets that it then
// sends to, since they need real ports.
#pragma once

#include <optional>
#include <span>

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

/// For a new socket of AF_INET or AF_INET6. Leaves it to the kernel if another program may use it.
void adopt_udp_socket(int fd, Description& description, int family);

/// Does nothing unless it is a modelled UDP socket.
void leave_udp_to_kernel(Description& description);

/// Call before a process starts that is no part of the run.
void leave_all_udp_to_kernel();

// These return nothing if the kernel is to carry out the call.
std::optional<long> bind_udp(Task& task, Description& description, const Address& address);
std::optional<long> connect_udp(Task& task, Description& description, const Address& address);

/// getsockname and getpeername.
long name_udp(const Call& call, UdpSocket& socket);

long set_udp_option(const Call& call, UdpSocket& socket);
long get_udp_option(const Call& call, UdpSocket& socket);

/// FIONREAD.
long query_udp(const Call& call, const UdpSocket& socket);

/// Call before any UDP socket sends. Leaves to the kernel the sockets that need it for this datagram.
void route_datagram(Task& task, int fd, Description& sender, const msghdr& message, int flags);

// These never wait. `size` is that of all the message's buffers.
long send_datagram(Task& task, UdpSocket& sender, const msghdr& message, std::size_t size, int flags);
long receive_datagram(int fd, UdpSocket& receiver, msghdr& message, std::size_t size, int flags);

void close_udp(Task& task, Description& description);

/// At the end of a run that did not pass.
void explain_dropped_datagrams();

}  // namespace reweave::engine

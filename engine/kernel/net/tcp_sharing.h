// TCP sockets that another process may use.
//
// A child inherits descriptors, but cannot see the run's state. So before one starts, each listener and each
// connection gets a Unix socket under its descriptors, with the bytes that were in flight. The names and
// options remain TCP's, and the rest is the Unix socket's. When no child can have it any more, the run takes
// the state back.
#pragma once

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

/// Puts the socket `fresh` under all descriptors of a TCP socket, and closes it. If it is negative, the
/// socket that is there stays.
void change_carrier(Description& description, long fresh, Carrier carrier);

/// Call before a child starts.
void share_all_tcp_sockets();

/// Call when a run has completed. What it leaves open, as in a static variable, is external to the worker's
/// next run, which has none of this one's state.
void leave_sockets_to_later_runs();

/// Call before a description is sent over a socket. Does nothing unless it is a modelled TCP socket.
void share_tcp_socket(Description& description);

/// Puts a connection that is in a shared listener's queue in that of its Unix socket too.
void share_pending(Description& listener, Description& accepted);

/// accept4 without blocking, on a shared listener. `accepted` is null if another process made the connection.
long accept_shared(Socket& listener, int fd, int flags, Description*& accepted);

/// sendmsg without blocking or SIGPIPE, on a shared connection.
long send_shared(Socket& socket, int fd, const msghdr& message, int flags);

/// Takes back the state of a shared socket, unless another process may have it.
void take_back_tcp_socket(Description& description);

/// The same for all, if a child has ended since the last call.
void take_back_tcp_sockets();

/// In a forked child: connects to a listener of its parent's run. Returns false if there is none.
bool connect_from_child(int fd, const sockaddr* address, socklen_t size, long& result);

}  // namespace reweave::engine

// The TCP ports of the loopback and wildcard addresses, which are private to a run.
#pragma once

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

/// The next port for a TCP or UDP socket that has not chosen one. 0 if none is free.
std::uint16_t pick_port(bool (*is_free)(std::uint16_t));

/// Gives a TCP socket its name, with a free port if the address has none. Returns 0 or -EADDRINUSE.
long bind_port(Socket& socket, const Address& address);

/// Names a socket that is about to connect to `target`.
void name_client(Socket& client, const Address& target);

/// Names the end that `listener` accepts, which uses the same port.
void name_accepted_end(Socket& accepted, const Socket& listener, const in6_addr& host);

/// Whether another socket's use of the port rules out this one's.
bool is_port_in_use(const Socket& socket);

/// Call when a socket has neither a connection nor a queue any more. A port that the program chose is held
/// until the socket is closed too. With `waits`, it is also held for the time of TIME_WAIT.
void release_port(TcpSocket& socket, bool waits);

/// Whether this run has bound the address's port, now or earlier.
bool is_private_port(const Address& address);

/// Null if no task listens there.
Description* find_tcp_listener(const Address& address);

/// Linux gives a connection to any of the listeners that share an address through SO_REUSEPORT. `found` is
/// the result of find_tcp_listener.
Description& choose_tcp_listener(Task& task, Description& found);

/// The loopback address of that family at which a listener can be reached. Empty if there is none.
Address on_loopback(const Socket& listener, int family);

}  // namespace reweave::engine

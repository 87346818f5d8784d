// The system calls that make and end TCP connections within a run. The caller has made the step.
#pragma once

#include <optional>

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

/// Makes a new socket of that family one whose state the run keeps.
void model_as_tcp(Description& description, int family);

/// Hands an unconnected socket over to the kernel, for an address that is not the run's.
void leave_tcp_to_kernel(Description& description);

// These two return nothing if the address is not the run's.
std::optional<long> bind_tcp(Description& description, const Address& address);
std::optional<long> connect_tcp(const Call& call, Description& client, const Address& address);

long listen_on_tcp(Description& description);
long accept_tcp(const Call& call, Description& listener);
long shut_down_tcp(const Call& call, Description& description);
void close_tcp(Task& task, Description& description);

/// getsockname and getpeername.
long name_tcp(const Call& call, const Socket& socket);

/// The requests of ioctl that is_tcp_query() accepts.
long query_tcp(const Call& call, const TcpSocket& socket);
bool is_tcp_query(unsigned request);

/// Puts a connection last in a listener's queue, and makes that ready.
void queue_connection(Description& listener, Description& accepted);

}  // namespace reweave::engine

// TCP between tasks.
//
// The kernel's TCP runs on real timers, picks ports at random, and shares them with parallel runs. So ports
// on the loopback and wildcard addresses are private to a run, and when a socket listens on one or connects
// to one, a Unix socket takes its place under the same descriptor.
#pragma once

#include "engine/kernel/net/sockets.h"

namespace reweave::engine {

/// Whether REWEAVE_REAL_SOCKETS is set, which makes every named socket external.
bool wants_real_sockets();

/// Whether it is a loopback or wildcard address of that family.
bool is_loopback(const Address& address, int family);

/// Whether this run has bound the address's port, now or earlier.
bool is_private_port(const Address& address);

/// The loopback address of that family at which a listener can be reached. Empty if there is none.
Address on_loopback(const Socket& listener, int family);

long bind_loopback(Description& description, const Address& address);
long listen_on_loopback(Description& description);

/// Null if no task listens there.
Description* find_loopback_listener(const Address& address);

/// Gives a socket that is about to connect its stand-in, and a name.
long prepare_loopback_client(Description& client, const Address& target);

/// Names both ends of a new connection.
void join_loopback_ends(Description& client, Description& accepted, const Description& listener,
                        const Address& target);

/// For a connection that came from a forked child.
void adopt_outside_connection(Description& accepted, const Description& listener);

long refuse_connection(const Call& call, Description& client);

/// For a socket that was refused, and now connects to the outside.
void make_real_again(Description& description);

/// In a forked child: connects to a listener of its parent's run. Returns false if there is none.
bool connect_from_child(int fd, const sockaddr* address, socklen_t size, long& result);

/// Whether SO_LINGER is on, with no time.
bool resets_on_close(const Socket& socket);

long set_socket_option(const Call& call);
long get_socket_option(const Call& call);

/// Sets the options that the program has set, on a socket that the engine has put under its descriptor.
void apply_options(const Description& description);

}  // namespace reweave::engine

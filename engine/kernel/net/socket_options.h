// The options of TCP sockets. A real socket checks and keeps them, and the model reads back those that it
// needs.
#pragma once

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

long set_socket_option(const Call& call);
long get_socket_option(const Call& call);

/// Sets the options that the program has set on `socket`, on the one that is to carry it.
void apply_options(const Socket& socket, int fd, Carrier carrier);

/// A real TCP socket with those options, or an error. `flags` are those of socket().
long make_socket_with_options(const Socket& socket, int flags = 0);

}  // namespace reweave::engine

// Lets a program that a task starts, such as curl, reach the bubble's TCP listeners.
//
// Their ports are private, and the child runs without the engine. So once there is a child, each listener
// gets a gateway: a real socket on the same loopback port. A connection that arrives there is queued on the
// listener, and accept returns the real socket.
#pragma once

#include "engine/kernel/net/socket.h"

namespace reweave::engine {

/// Call before a child starts.
void prepare_sockets_for_child();

/// Call on listening while a child runs. Returns whether any listener has a gateway.
bool open_gateways();

void close_gateway(Socket& listener);

bool has_callers_at_gateways();

/// Queues on each listener the connections that wait at its gateway.
void admit_callers(Task& task);

/// Puts the real connection that `pending` stands for under `fd`, and gives its peer's name as accept would.
void hand_over(const Socket& pending, int fd, void* name, socklen_t* room);

/// Closes that real connection.
void drop_caller(const Socket& pending);

/// In a child that the first process has forked. Gateways are that process's alone.
void close_inherited_gateways();

/// At the end of a run, and in a child that runs natively.
void close_all_gateways();

/// At the end of a run.
void explain_missing_gateways();

}  // namespace reweave::engine

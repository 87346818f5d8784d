// Makes a Unix socket that stands in for TCP send as TCP does.
//
// Loopback TCP takes in megabytes before a writer has to wait, and a Unix socket as few as 300 small
// messages. A program that writes first and reads later would seem to deadlock, so the engine holds the
// difference.
#pragma once

#include <sys/socket.h>

#include "engine/kernel/fd/descriptors.h"

namespace reweave::engine {

/// sendmsg, without blocking or SIGPIPE.
long send_as_tcp(int fd, Description& description, const msghdr& message, int flags);

bool has_backlog(const Description& description);

/// Call after the other end has read, or was closed.
void flush_backlog(Description& description);

/// Call before closing the last descriptor. What has not been sent still will be. And since a Unix socket
/// would report a hang-up where TCP reports only the end of the data, the engine keeps it half open until the
/// peer writes or closes.
void keep_open_until_flushed(Description& description);

void stop_lingering(Description& description);

}  // namespace reweave::engine

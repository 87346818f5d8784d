// Descriptors that the processes of a run send each other over Unix sockets. The kernel passes the files, and
// the engine their descriptions.
#pragma once

#include <sys/socket.h>

#include <cstring>

#include "engine/kernel/fd/descriptors.h"

namespace reweave::engine {

/// Calls `action` with each descriptor in a message.
template <class Action>
void for_each_passed_descriptor(msghdr& message, Action action) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      action(fd);
    }
  }
}

/// Whether what is sent on this socket can only reach a task.
bool keeps_passed_descriptors(Description& socket);

/// Call when the kernel has taken `message`.
void note_descriptors_sent(Description& socket, msghdr& message);

/// Call when the kernel has filled in `message`, which was read from `socket` through `fd`.
void note_descriptors_received(Task& task, Description& socket, int fd, msghdr& message, bool is_peek);

/// Call when a socket has been closed.
void drop_descriptors_sent_to(Task& task, const Description& socket);

/// Makes a descriptor of this process for the file that `fd` is in `process`. Negative if that fails.
int copy_descriptor_from(ProcessEntry* process, int fd);

}  // namespace reweave::engine

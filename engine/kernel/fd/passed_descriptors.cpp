#include "engine/kernel/fd/passed_descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>

#include "engine/kernel/fd/waiting.h"
#include "engine/platform/file_key.h"
#include "engine/protocol/envelope.h"

namespace reweave::engine {

struct PassedDescriptors {
  struct InFlight {
    Description* description;
    std::uint64_t file;           ///< Its device and inode. All eventfds and epoll sets have the same.
    const Description* receiver;  ///< Null if the socket has no one peer.
  };
  Vector<InFlight> in_flight;  ///< Oldest first.
};

namespace {

using InFlight = PassedDescriptors::InFlight;

std::uint64_t file_under(int fd) {
  struct stat status{};
  return raw_syscall(SYS_fstat, fd, &status) == 0 ? file_key(status) : 0;
}

/// Takes the oldest that meets `condition` out of flight, or gives null. It is still counted as a descriptor.
Description* take_in_flight(auto condition) {
  PassedDescriptors* passed = this_run().passed_descriptors.if_made();
  if (passed == nullptr) return nullptr;
  InFlight* found = std::ranges::find_if(passed->in_flight, condition);
  if (found == passed->in_flight.end()) return nullptr;
  Description* description = found->description;
  std::shift_left(found, passed->in_flight.end(), 1);
  passed->in_flight.pop();
  return description;
}

}  // namespace

bool keeps_passed_descriptors(Description& socket) {
  return this_run().first_process_id != 0 && !is_external(socket);
}

void note_descriptors_sent(Description& socket, msghdr& message) {
  if (message.msg_controllen == 0 || !keeps_passed_descriptors(socket)) return;
  for_each_passed_descriptor(message, [&socket](int fd) {
    Description* description = find_description(fd);
    if (description == nullptr || description->link == nullptr) return;
    ++description->descriptors;
    (*this_run().passed_descriptors)
        .in_flight.push({description, file_under(fd), socket.link->two_ended ? socket.peer() : nullptr});
  });
}

void note_descriptors_received(Task& task, Description& socket, int fd, msghdr& message, bool is_peek) {
  const PassedDescriptors* passed = this_run().passed_descriptors.if_made();
  if (passed == nullptr || passed->in_flight.empty()) return;
  for_each_passed_descriptor(message, [&](int received) {
    const auto is_it = [&socket, file = file_under(received)](const InFlight& one) {
      return one.file == file && (one.receiver == nullptr || one.receiver == &socket);
    };
    if (is_peek) {
      const InFlight* found = std::ranges::find_if(passed->in_flight, is_it);
      if (found != passed->in_flight.end()) install(received, *found->description);
    } else if (Description* description = take_in_flight(is_it)) {
      install(received, *description);
      --description->descriptors;
    }
  });
  // The kernel closes those for which a reader had no room.
  if ((ready_events(fd, POLLIN) & POLLIN) == 0) drop_descriptors_sent_to(task, socket);
}

void drop_descriptors_sent_to(Task& task, const Description& socket) {
  while (Description* description =
             take_in_flight([&socket](const InFlight& one) { return one.receiver == &socket; })) {
    --description->descriptors;
    finish_closing(task, *description);
  }
}

int copy_descriptor_from(ProcessEntry* process, int fd) {
  if (process == this_process().entry) return hidden_duplicate(fd);
  // Binding to no name makes the kernel choose an abstract one.
  const long inbox = raw_syscall(SYS_socket, AF_UNIX, SOCK_DGRAM, 0);
  sockaddr_un name{AF_UNIX};
  socklen_t size = sizeof name;
  raw_syscall(SYS_bind, inbox, &name, sizeof name.sun_family);
  raw_syscall(SYS_getsockname, inbox, &name, &size);
  run_in(process, [name, size, fd] {
    const long outbox = raw_syscall(SYS_socket, AF_UNIX, SOCK_DGRAM, 0);
    raw_syscall(SYS_connect, outbox, &name, size);
    wire::Envelope<char, 1> envelope(0, std::array{fd});
    raw_syscall(SYS_sendmsg, outbox, envelope.message(), MSG_DONTWAIT);
    raw_syscall(SYS_close, outbox);
  });
  wire::Envelope<char, 1> envelope;
  const bool has_come =
      raw_syscall(SYS_recvmsg, inbox, envelope.message(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1;
  raw_syscall(SYS_close, inbox);
  return has_come ? envelope.descriptors()[0] : -1;
}

}  // namespace reweave::engine

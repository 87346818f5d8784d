#include "engine/kernel/net/socket.h"

#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/kernel/host/other_processes.h"

namespace reweave::engine {

struct BoundSockets {
  Description* first_server = nullptr;
  std::uint32_t servers_without_clients = 0;
};

namespace {

BoundSockets& bound_names() { return *this_run().bound_names; }

struct SocketNames : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
};

}  // namespace

Socket& make_inherited_socket() { return make_for_run<Socket>(); }

bool is_open_to_all(const Socket& socket) {
  return socket.listening || (socket.takes_datagrams && socket.name.size != 0);
}

Description* first_server() { return bound_names().first_server; }

void add_server(Description& server) {
  server.socket->next_server = std::exchange(bound_names().first_server, &server);
}

bool remove_server(const Description& server) {
  Description** place = &bound_names().first_server;
  while (*place != nullptr && *place != &server) place = &(*place)->socket->next_server;
  if (*place == nullptr) return false;
  *place = server.socket->next_server;
  return true;
}

void use_socket_names(Task& task, Access access) {
  record_also(task, object_at<SocketNames>(nullptr), access);
}

void expect_clients() { ++bound_names().servers_without_clients; }

void note_client(Socket& server) {
  if (!std::exchange(server.has_had_clients, true)) --bound_names().servers_without_clients;
}

void add_pending(Description& listener, Description& accepted) {
  Socket& server = *listener.socket;
  (server.last_pending != nullptr ? server.last_pending->socket->next_pending : server.first_pending) =
      &accepted;
  server.last_pending = &accepted;
  note_client(server);
}

Description& take_pending(Socket& listener) {
  Description& accepted =
      *std::exchange(listener.first_pending, listener.first_pending->socket->next_pending);
  if (listener.first_pending == nullptr) listener.last_pending = nullptr;
  return accepted;
}

Description& make_accepted_end(Description& client) {
  client.link->two_ended = true;
  client.link->ends = {&client, nullptr};  // It may have had a connection before.
  Description& accepted = make_description(FileKind::socket, *client.link);
  accepted.socket = &make_for_run<Socket>();
  accepted.on_close = client.on_close;
  return accepted;
}

void install_accepted_end(Task& task, int fd, Description& accepted) {
  if (accepted.socket->may_go_to_child) accepted.link->external = false;
  install(fd, accepted);
  record_also(task, *accepted.link, Access::write);
  order_acquire(task, accepted.peer()->written);
}

bool is_inherited(const Description& description) {
  return has_children_since(description.link->children_before);
}

bool comes_from_task(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  raw_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  const ProcessEntry* entry = find_real_process(peer.pid);
  return entry != nullptr ? !entry->has_left_run : peer.pid == raw_syscall(SYS_getpid);
}

int socket_option(int fd, int name, int level) {
  int value = 0;
  socklen_t size = sizeof value;
  raw_syscall(SYS_getsockopt, fd, level, name, &value, &size);
  return value;
}

/// The listener may have been meant for another program, which could not reach it.
void explain_private_listeners() {
  if (lane().outcome.ending != Ending::deadlock || bound_names().servers_without_clients == 0) return;
  add_note(NoteKind::remark, Topic::private_listener);
}

}  // namespace reweave::engine

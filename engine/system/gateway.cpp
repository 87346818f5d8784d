#include "engine/system/gateway.h"

#include <algorithm>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/system/loopback.h"
#include "engine/system/shared_names.h"
#include "engine/system/waiting.h"

namespace reweave::engine {
namespace {

struct Gateway {
  Description* listener;  ///< Null once it has closed.
  int fd;                 ///< Negative then, or if the port could not be had.
};

constinit Array<Gateway> gateways;
constinit std::uint16_t taken_port = 0;

void close_all_gateways() {
  for (const Gateway& gateway : gateways) raw_syscall(SYS_close, gateway.fd);
  gateways.clear();
}
REWEAVE_HOOK(run_end, close_all_gateways);

void close_gateways_in_child() { close_all_gateways(); }
REWEAVE_HOOK(fork_child, close_gateways_in_child);

/// Moves a descriptor of the engine's out of the program's way.
int hide(long fd) {
  const int hidden = hidden_duplicate(static_cast<int>(fd));
  raw_syscall(SYS_close, fd);
  return hidden;
}

/// Never on the wildcard address, which would open the port to the network.
int listen_for_real(const Address& address) {
  const int fd = hide(raw_syscall(SYS_socket, address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  const int yes = 1;
  raw_syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (raw_syscall(SYS_bind, fd, &address.any, address.size) == 0 &&
      raw_syscall(SYS_listen, fd, SOMAXCONN) == 0)
    return fd;
  raw_syscall(SYS_close, fd);
  return -1;
}

bool has_caller(const Gateway& gateway) { return gateway.fd >= 0 && ready_events(gateway.fd, POLLIN) != 0; }

void admit(Task& task, const Gateway& gateway) {
  const long real = raw_syscall(SYS_accept4, gateway.fd, nullptr, nullptr, 0);
  if (real < 0) return;
  add_trait(trait::kServedOutside);
  auto& pending = make_for_run<Description>();
  pending.socket = &make_for_run<Socket>();
  pending.socket->outside_fd = hide(real);
  const Address& name = gateway.listener->socket->kernel_name;
  const long empty = raw_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (raw_syscall(SYS_connect, empty, &name.any, name.size) == 0) {
    add_pending(*gateway.listener, pending);
  } else {
    raw_syscall(SYS_close, pending.socket->outside_fd);
  }
  raw_syscall(SYS_close, empty);
  notify(task, *gateway.listener->conduit);
}

void explain_missing_gateways() {
  if (lane().outcome.ending == Ending::completed || taken_port == 0) return;
  add_note(NoteKind::remark, Text("Another process had port ", taken_port,
                                  ", so a child could not reach the program's listener there."));
}
REWEAVE_HOOK(run_end, explain_missing_gateways);

void forget_taken_port() { taken_port = 0; }
REWEAVE_HOOK(run_start, forget_taken_port);

}  // namespace

bool open_gateways() {
  for (Description* bound = bound_sockets(); bound != nullptr; bound = bound->socket->next_bound) {
    Socket& socket = *bound->socket;
    if (!socket.stands_in_for_tcp || !socket.listening || socket.closed || socket.has_stopped_listening)
      continue;
    if (std::exchange(socket.has_gateway, true)) continue;
    const std::uint16_t port = ntohs(socket.name.v4.sin_port);
    note_shared_name(Text("port ", port, ", by which a child can reach the program"));
    for (const int family : {AF_INET, AF_INET6}) {
      const Address address = on_loopback(socket, family);
      if (address.size == 0) continue;
      gateways.push({bound, listen_for_real(address)});
      if (gateways.back().fd < 0 && family == AF_INET) taken_port = port;
    }
  }
  return std::ranges::any_of(gateways, [](const Gateway& gateway) { return gateway.listener != nullptr; });
}

void close_gateway(Socket& listener) {
  if (!std::exchange(listener.has_gateway, false)) return;
  for (Gateway& gateway : gateways) {
    if (gateway.listener != nullptr && gateway.listener->socket == &listener)
      raw_syscall(SYS_close, std::exchange(gateway, {nullptr, -1}).fd);
  }
}

bool has_callers_at_gateways() { return std::ranges::any_of(gateways, has_caller); }

void admit_callers(Task& task) {
  for (const Gateway& gateway : gateways) {
    if (gateway.listener == nullptr) continue;
    while (observe(task, has_caller(gateway) ? 1 : 0) != 0 && catch_up([&] { return has_caller(gateway); }))
      admit(task, gateway);
  }
}

void hand_over(const Socket& pending, int fd, void* name, socklen_t* room) {
  move_onto(pending.outside_fd, fd);
  raw_syscall(SYS_close, pending.outside_fd);
  uninstall(fd);
  if (name != nullptr) raw_syscall(SYS_getpeername, fd, name, room);
}

}  // namespace reweave::engine

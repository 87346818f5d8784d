#include "engine/kernel/net/gateway.h"

#include <algorithm>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/passed_descriptors.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/net/ports.h"
#include "engine/kernel/net/tcp_calls.h"
#include "engine/kernel/net/tcp_sharing.h"

namespace reweave::engine {
namespace {

struct Gateway {
  Description* listener;  ///< Null once it has closed.
  int fd;                 ///< Negative then, or if the port could not be had.
};

}  // namespace

struct Gateways {
  Vector<Gateway> gateways;
  std::uint16_t taken_port = 0;
};

namespace {

Gateways& gateway_state() { return *this_run().gateway_state; }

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

void close_in_first_process(int fd) {
  run_in_first_process([fd] { raw_syscall(SYS_close, fd); });
}

bool has_caller(const Gateway& gateway) { return gateway.fd >= 0 && ready_events(gateway.fd, POLLIN) != 0; }

void admit(Task& task, const Gateway& gateway) {
  const long real = raw_syscall(SYS_accept4, gateway.fd, nullptr, nullptr, 0);
  if (real < 0) return;
  add_trait(trait::kServedOutside);
  auto& pending = make_for_run<Description>();
  pending.socket = &make_for_run<Socket>();
  pending.socket->outside_fd = hide(real);
  queue_connection(*gateway.listener, pending);
  notify(task, *gateway.listener->link);
}

}  // namespace

void prepare_sockets_for_child() {
  share_all_tcp_sockets();
  open_gateways();
}

bool open_gateways() {
  if (!is_first_process()) return run_in_first_process([] { return open_gateways(); });
  for (Description* bound = first_server(); bound != nullptr; bound = bound->socket->next_server) {
    Socket& socket = *bound->socket;
    if (socket.tcp == nullptr || bound->descriptors == 0) continue;
    if (std::exchange(socket.has_gateway, true)) continue;
    const std::uint16_t port = socket.name.port();
    note_shared_name(Message(Topic::gateway_port, port));
    for (const int family : {AF_INET, AF_INET6}) {
      const Address address = on_loopback(socket, family);
      if (address.size == 0) continue;
      gateway_state().gateways.push({bound, listen_for_real(address)});
      if (gateway_state().gateways.back().fd < 0 && family == AF_INET) gateway_state().taken_port = port;
    }
  }
  return std::ranges::any_of(gateway_state().gateways,
                             [](const Gateway& gateway) { return gateway.listener != nullptr; });
}

void close_gateway(Socket& listener) {
  if (!std::exchange(listener.has_gateway, false)) return;
  for (Gateway& gateway : gateway_state().gateways) {
    if (gateway.listener != nullptr && gateway.listener->socket == &listener)
      close_in_first_process(std::exchange(gateway, {nullptr, -1}).fd);
  }
}

bool has_callers_at_gateways() { return std::ranges::any_of(gateway_state().gateways, has_caller); }

void admit_callers(Task& task) {
  for (const Gateway& gateway : gateway_state().gateways) {
    if (gateway.listener == nullptr) continue;
    while (observe(task, has_caller(gateway) ? 1 : 0) != 0 && catch_up([&] { return has_caller(gateway); }))
      admit(task, gateway);
  }
}

void hand_over(const Socket& pending, int fd, void* name, socklen_t* room) {
  const int real = copy_descriptor_from(has_process_table() ? &first_process() : nullptr, pending.outside_fd);
  move_onto(real, fd);
  raw_syscall(SYS_close, real);
  drop_caller(pending);
  uninstall(fd);
  if (name != nullptr) raw_syscall(SYS_getpeername, fd, name, room);
}

void drop_caller(const Socket& pending) { close_in_first_process(pending.outside_fd); }

void close_inherited_gateways() {
  if (this_run().gateway_state.if_made() == nullptr) return;
  for (const Gateway& gateway : gateway_state().gateways) raw_syscall(SYS_close, gateway.fd);
}

void close_all_gateways() {
  if (this_run().gateway_state.if_made() == nullptr || !is_first_process()) return;
  close_inherited_gateways();
  gateway_state().gateways.clear();
}

void explain_missing_gateways() {
  if (lane().outcome.ending == Ending::completed || gateway_state().taken_port == 0) return;
  add_note(NoteKind::remark, Message(Topic::port_taken, gateway_state().taken_port));
}

}  // namespace reweave::engine

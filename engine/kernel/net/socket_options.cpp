#include "engine/kernel/net/socket_options.h"

#include <poll.h>

#include <cstring>

#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/net/tcp.h"
#include "engine/kernel/net/udp_calls.h"

namespace reweave::engine {

struct SocketOption {
  SocketOption* next;
  int level;
  int name;
  socklen_t size;
  std::array<char, 64> value;
};

namespace {

const SocketOption* find_option(const Socket& socket, int level, int name) {
  const SocketOption* option = socket.options;
  while (option != nullptr && (option->level != level || option->name != name)) option = option->next;
  return option;
}

void remember_option(Socket& socket, const Call& call) {
  SocketOption option{socket.options, call.get<int>(1), call.get<int>(2), call.get<socklen_t>(4), {}};
  if (option.size > option.value.size()) return;
  if (option.size != 0) std::memcpy(option.value.data(), call.get<const void*>(3), option.size);
  // Accepted sockets share their listener's list, so a new value goes in front of the old.
  const SocketOption* old = find_option(socket, option.level, option.name);
  if (old == nullptr || old->value != option.value) socket.options = &make_for_run<SocketOption>(option);
}

/// Whether a Unix socket honours the option as TCP would.
bool is_common_option(int level, int name) {
  return level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO || name == SO_OOBINLINE);
}

/// The options that add to what the calls return, or take the connection out of TCP's hands.
void reject_unmodelled_option(int fd, int level, int name) {
  if (level == SOL_SOCKET && name == SO_PEEK_OFF && socket_option(fd, name) >= 0)
    end_as_unmodelled("SO_PEEK_OFF on a TCP socket");
  if (level == SOL_SOCKET && (name == SO_ATTACH_FILTER || name == SO_ATTACH_BPF))
    end_as_unmodelled("a filter on a TCP socket");
  if (level == IPPROTO_TCP && name == TCP_REPAIR) end_as_unmodelled("TCP_REPAIR");
}

/// `fd` is a real socket on which the option has just been set. The kernel rounds and limits the value.
void read_setting(TcpSettings& settings, int fd, int level, int name) {
  const int value = socket_option(fd, name, level);
  if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY) settings.is_v6_only = value != 0;
  if (level != SOL_SOCKET) return;
  switch (name) {
    case SO_SNDBUF:
    case SO_SNDBUFFORCE:
      settings.send_buffer = socket_option(fd, SO_SNDBUF);
      break;
    case SO_RCVBUF:
    case SO_RCVBUFFORCE:
      settings.receive_buffer = socket_option(fd, SO_RCVBUF);
      break;
    case SO_RCVLOWAT:
      settings.low_water = value;
      break;
    case SO_OOBINLINE:
      settings.has_urgent_inline = value != 0;
      break;
    case SO_REUSEADDR:
      settings.reuses_address = value != 0;
      break;
    case SO_REUSEPORT:
      settings.reuses_port = value != 0;
      break;
    case SO_LINGER: {
      linger setting{};
      socklen_t size = sizeof setting;
      raw_syscall(SYS_getsockopt, fd, level, name, &setting, &size);
      settings.resets_on_close = setting.l_onoff != 0 && setting.l_linger == 0;
      break;
    }
    default:
      break;
  }
}

/// Makes the call on a real TCP socket that has the options of `socket`, and then calls `on_success(fd)`.
template <class Action>
long call_on_real_socket(const Call& call, const Socket& socket, Action on_success) {
  CallWords words = call.words;
  if (socket.carrier == Carrier::shared) words[0] = make_socket_with_options(socket);
  if (socket.carrier == Carrier::shared && words[0] < 0) return words[0];
  const long result = pass_to_kernel(call.number, words);
  if (result == 0) on_success(static_cast<int>(words[0]));
  if (socket.carrier == Carrier::shared) raw_syscall(SYS_close, words[0]);
  return result;
}

/// The value of an option of SOL_SOCKET that depends on the state, which the real socket does not have.
std::optional<int> modelled_option(const Call& call, TcpSocket& tcp, int name) {
  if (name == SO_ACCEPTCONN) return tcp.state() == TcpState::listening ? 1 : 0;
  if (name == SO_SNDBUF && tcp.has_been_connected()) return static_cast<int>(tcp.settings.send_buffer);
  if (name != SO_ERROR) return std::nullopt;
  Description& description = tcp.description;
  if (description.socket->carrier == Carrier::shared) return socket_option(call.fd(), SO_ERROR);
  // The answer depends on what the peer has done.
  record_also(call.task, *description.link, Access::write);
  const int error = tcp.take_error();
  if (error != 0) notify(call.task, *description.link);
  return error;
}

UdpSocket* find_modelled_udp(int fd) {
  const Description* description = find_description(fd);
  return description != nullptr ? modelled_udp(*description) : nullptr;
}

/// Null unless `fd` is a TCP socket that the bubble made.
Description* find_tcp_socket(int fd) {
  Description* description = find_description(fd);
  const bool is_tcp =
      description != nullptr && description->socket != nullptr && description->socket->tcp != nullptr;
  return is_tcp ? description : nullptr;
}

}  // namespace

long set_socket_option(const Call& call) {
  if (UdpSocket* udp = find_modelled_udp(call.fd())) return set_udp_option(call, *udp);
  Description* description = find_tcp_socket(call.fd());
  if (description == nullptr) return call.pass_on();
  Socket& socket = *description->socket;
  TcpSocket& tcp = *socket.tcp;
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  const TcpSettings before = tcp.settings;
  const long result = call_on_real_socket(call, socket, [&](int fd) {
    if (socket.carrier != Carrier::kernel) reject_unmodelled_option(fd, level, name);
    read_setting(tcp.settings, fd, level, name);
    remember_option(socket, call);
  });
  if (result != 0) return result;
  if (socket.carrier == Carrier::shared && is_common_option(level, name)) call.pass_on();
  if (socket.carrier != Carrier::model) return 0;
  const bool sets_low_water = level == SOL_SOCKET && name == SO_RCVLOWAT;
  if (sets_low_water) tcp.announce_bytes();
  if (sets_low_water || (tcp.has_been_connected() && tcp.settings != before)) {
    tcp.apply_settings();
    notify(call.task, *description->link);
  }
  return 0;
}

long get_socket_option(const Call& call) {
  if (UdpSocket* udp = find_modelled_udp(call.fd())) return get_udp_option(call, *udp);
  const Description* description = find_tcp_socket(call.fd());
  if (description == nullptr || description->socket->carrier == Carrier::kernel) return call.pass_on();
  TcpSocket& tcp = *description->socket->tcp;
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  return call_on_real_socket(call, *description->socket, [&](int /*fd*/) {
    const socklen_t size = *call.get<socklen_t*>(4);
    if (size == 0) return;
    if (level == IPPROTO_TCP && name == TCP_INFO) {
      record_also(call.task, *description->link, Access::read);
      call.get<tcp_info*>(3)->tcpi_state = raw(tcp.state());
    }
    if (level != SOL_SOCKET) return;
    if (const std::optional<int> value = modelled_option(call, tcp, name))
      std::memcpy(call.get<void*>(3), &*value, std::min<std::size_t>(size, sizeof *value));
  });
}

void apply_options(const Socket& socket, int fd, Carrier carrier) {
  for (const SocketOption* option = socket.options; option != nullptr; option = option->next) {
    if (carrier == Carrier::shared && !is_common_option(option->level, option->name)) continue;
    if (find_option(socket, option->level, option->name) != option) continue;
    raw_syscall(SYS_setsockopt, fd, option->level, option->name, option->value.data(), option->size);
  }
}

long make_socket_with_options(const Socket& socket, int flags) {
  const long fd = raw_syscall(SYS_socket, socket.family, SOCK_STREAM | flags, 0);
  if (fd >= 0) apply_options(socket, static_cast<int>(fd), Carrier::model);
  return fd;
}

}  // namespace reweave::engine

// Makes random sequences of calls on sockets, pipes, epoll sets and timer descriptors, none of which blocks.
//
//   random_calls FIRST_SEED COUNT        prints the answers
//   random_calls FIRST_SEED COUNT FILE   compares them with those in FILE, and fails at the first that
//   differs
//
// It listens only on loopback, and connects only to ports that its own sockets hold.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kCallsInASequence = 80;
constexpr short kAllEvents = POLLIN | POLLOUT | POLLPRI | POLLRDHUP;

enum class Kind { tcp, local, pipe, event, timer, epoll };

struct File {
  int fd;
  Kind kind;
  std::size_t original;  ///< The file that this one duplicates, or its own index.
  /// The kernel acknowledges a FIN after a real delay, which makes an edge. So a socket that may be in an
  /// edge-triggered set is never shut down for writing.
  bool may_have_edges;
  bool is_bound = false;  ///< To loopback, by bind. Listening without that would take the wildcard address.
  // Versions of Linux differ on whether a socket may go from one of these to the other.
  bool has_listened = false;
  bool has_connected = false;
};

sockaddr* as_any(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

sockaddr_in name_of(int fd) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(fd, as_any(address), &size);
  return address;
}

int option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(fd, level, name, &value, &size) == 0 ? value : -1;
}

int set_option(int fd, int level, int name, int value) {
  return setsockopt(fd, level, name, &value, sizeof value);
}

class Sequence {
 public:
  explicit Sequence(unsigned seed) : random_(seed) {
    log_ = "seed " + std::to_string(seed) + "\n";
    // A loopback address of its own keeps each sequence clear of the ports that earlier ones left waiting.
    static unsigned made = 0;
    any_port_ = {AF_INET, 0, {htonl(0x7f010000 + (getpid() % 250 << 16) + ++made % 0xffff)}};
    if (bind(deaf_, as_any(any_port_), sizeof any_port_) != 0) std::abort();
    const std::size_t listener = add_tcp();
    bind_to(listener, any_port_);
    listen_on(listener);
    connect_to(add_tcp(), listener);
    accept_from(listener);
    add(epoll_create1(0), Kind::epoll);
    for (int call = 0; call < kCallsInASequence; ++call) make_call();
  }

  ~Sequence() {
    // Resets leave no connection behind in the kernel.
    const linger at_once{1, 0};
    for (const File& file : files_) setsockopt(file.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    for (const File& file : files_) close(file.fd);
    close(deaf_);
  }

  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;

  [[nodiscard]] const std::string& log() const { return log_; }

 private:
  unsigned below(std::size_t limit) { return random_() % limit; }
  int one_of(std::initializer_list<int> values) { return values.begin()[below(values.size())]; }

  File& original_of(std::size_t index) { return files_[files_[index].original]; }

  void note(const char* call, std::size_t index, long argument, long result, const std::string& more = "") {
    const std::string answer = result < 0 ? strerrorname_np(errno) : std::to_string(result);
    log_ += std::string(call) + "(#" + std::to_string(index) + ", " + std::to_string(argument) +
            ") = " + answer + " " + more + "\n";
  }

  std::size_t add(int fd, Kind kind) {
    files_.push_back({fd, kind, files_.size(), kind != Kind::tcp || below(3) == 0});
    note("new", files_.size() - 1, static_cast<long>(kind), fd < 0 ? -1 : 0);
    return files_.size() - 1;
  }

  std::size_t add_tcp() {
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (below(3) == 0) set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    return add(fd, Kind::tcp);
  }

  /// An open file, which is of that kind if there is one, all but now and then.
  std::size_t pick(Kind kind) {
    std::vector<std::size_t> found;
    const bool takes_any = below(6) == 0;
    for (std::size_t index = 0; index < files_.size(); ++index) {
      if (files_[index].fd >= 0 && (takes_any || files_[index].kind == kind)) found.push_back(index);
    }
    return found.empty() ? add_tcp() : found[below(found.size())];
  }

  std::size_t pick_any() { return pick(below(2) == 0 ? Kind::tcp : static_cast<Kind>(below(6))); }

  void open_file() {
    std::array<int, 2> ends{};
    switch (const auto kind = static_cast<Kind>(below(6))) {
      case Kind::tcp:
        add_tcp();
        break;
      case Kind::local:
        socketpair(AF_UNIX, one_of({SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET}) | SOCK_NONBLOCK, 0,
                   ends.data());
        for (const int fd : ends) add(fd, kind);
        break;
      case Kind::pipe:
        if (pipe2(ends.data(), O_NONBLOCK) != 0) std::abort();
        for (const int fd : ends) add(fd, kind);
        break;
      case Kind::event:
        add(eventfd(below(2), EFD_NONBLOCK | one_of({0, EFD_SEMAPHORE})), kind);
        break;
      case Kind::timer:
        add(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), kind);
        break;
      case Kind::epoll:
        add(epoll_create1(0), kind);
        break;
    }
  }

  void bind_to(std::size_t index, sockaddr_in address) {
    const int result = bind(files_[index].fd, as_any(address), sizeof address);
    note("bind", index, address.sin_port != 0 ? 1 : 0, result);
    if (result != 0) return;
    original_of(index).is_bound = true;
    if (first_name_.sin_port == 0) first_name_ = name_of(files_[index].fd);
  }

  void listen_on(std::size_t index) {
    File& file = original_of(index);
    if (file.kind == Kind::tcp && (!file.is_bound || file.has_connected)) return;
    file.has_listened = true;
    note("listen", index, 0, listen(files_[index].fd, 2 * kCallsInASequence));
  }

  /// Connects to `server` if it listens, and otherwise to a port that refuses.
  void connect_to(std::size_t index, std::size_t server) {
    const int fd = files_[index].fd;
    if (files_[index].kind != Kind::tcp || original_of(index).has_listened) return;
    original_of(index).has_connected = true;
    const bool listens =
        files_[server].kind == Kind::tcp && option(files_[server].fd, SOL_SOCKET, SO_ACCEPTCONN) == 1;
    sockaddr_in address = name_of(listens ? files_[server].fd : deaf_);
    const bool blocks = below(2) == 0;
    if (blocks) fcntl(fd, F_SETFL, 0);
    note(blocks ? "blocking connect" : "connect", index, listens ? static_cast<long>(server) : -1,
         connect(fd, as_any(address), sizeof address));
    fcntl(fd, F_SETFL, O_NONBLOCK);
  }

  void accept_from(std::size_t index) {
    const int fd = accept4(files_[index].fd, nullptr, nullptr, SOCK_NONBLOCK);
    note("accept", index, 0, fd < 0 ? -1 : 0);
    if (fd >= 0) original_of(add(fd, Kind::tcp)).has_connected = true;
  }

  void send_on(std::size_t index) {
    std::string bytes(one_of({0, 1, 1, 2, 3, 8, 8, 20}), '\0');
    for (char& byte : bytes) byte = static_cast<char>('a' + below(26));
    const bool is_urgent = files_[index].kind == Kind::tcp && below(10) == 0;
    const int fd = files_[index].fd;
    note(is_urgent ? "urgent send" : "write", index, std::ssize(bytes),
         is_urgent ? send(fd, bytes.data(), bytes.size(), MSG_OOB) : write(fd, bytes.data(), bytes.size()));
  }

  void receive_on(std::size_t index) {
    std::string bytes(one_of({0, 1, 2, 8, 64, 64}), '.');
    const int fd = files_[index].fd;
    const int flags =
        one_of({0, 0, 0, 0, 0, MSG_PEEK, MSG_WAITALL, MSG_TRUNC, MSG_OOB, MSG_PEEK | MSG_WAITALL});
    const long result =
        flags == 0 ? read(fd, bytes.data(), bytes.size()) : recv(fd, bytes.data(), bytes.size(), flags);
    const int error = errno;
    std::string seen = "flags " + std::to_string(flags) + ":";
    for (const char byte : bytes.substr(0, std::max(result, 0L))) seen += " " + std::to_string(byte);
    errno = error;
    note("read", index, std::ssize(bytes), result, seen);
  }

  void change_option(std::size_t index) {
    const int fd = files_[index].fd;
    const linger at_once{1, 0};
    const int name = one_of({SO_LINGER, SO_RCVLOWAT, SO_OOBINLINE});
    const int value = one_of({1, 3});
    note("setsockopt", index, name,
         name == SO_LINGER ? setsockopt(fd, SOL_SOCKET, name, &at_once, sizeof at_once)
                           : set_option(fd, SOL_SOCKET, name, value),
         std::to_string(value));
  }

  void inspect(std::size_t index) {
    const int fd = files_[index].fd;
    const int request = one_of({SIOCINQ, SIOCATMARK});
    int value = 0;
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    switch (below(5)) {
      case 0:
        return note("SO_ERROR", index, 0, option(fd, SOL_SOCKET, SO_ERROR));
      case 1:
        return note("SO_ACCEPTCONN", index, 0, option(fd, SOL_SOCKET, SO_ACCEPTCONN));
      case 2:
        return note("getpeername", index, 0, getpeername(fd, as_any(peer), &size));
      case 3:
        value = option(fd, IPPROTO_TCP, TCP_INFO);
        if (value >= 0) value &= 0xff;  // The state comes first.
        return note("TCP_INFO", index, 0, value == TCP_FIN_WAIT1 ? TCP_FIN_WAIT2 : value);
      default:
        if (files_[index].kind != Kind::tcp && request != SIOCINQ) return;
        return note("ioctl", index, request, ioctl(fd, request, &value) == 0 ? value : -1);
    }
  }

  void poll_one(std::size_t index) {
    pollfd entry{files_[index].fd, kAllEvents, 0};
    poll(&entry, 1, 0);
    note("poll", index, 0, entry.revents);
    std::array<fd_set, 3> sets{};
    for (fd_set& set : sets) FD_SET(entry.fd, &set);
    timeval no_time{};
    note("select", index, 0, select(entry.fd + 1, sets.data(), &sets[1], &sets[2], &no_time));
  }

  void control_set(std::size_t set, std::size_t member) {
    const int command = one_of({EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL});
    const std::uint32_t wanted = one_of({EPOLLIN, EPOLLOUT, EPOLLIN | EPOLLRDHUP, kAllEvents});
    std::uint32_t mode = one_of({0, 0, EPOLLONESHOT});
    if (original_of(member).may_have_edges && files_[member].kind != Kind::epoll && below(3) != 0)
      mode = EPOLLET;
    epoll_event event{wanted | mode, {.u64 = member}};
    const int result = epoll_ctl(files_[set].fd, command, files_[member].fd, &event);
    note("epoll_ctl", set, command, result,
         "#" + std::to_string(member) + " " + std::to_string(wanted | mode));
  }

  void take_events(std::size_t set) {
    std::array<epoll_event, kCallsInASequence> events{};
    const int count = epoll_wait(files_[set].fd, events.data(), events.size(), 0);
    const int error = errno;
    std::vector<std::string> found;
    found.reserve(events.size());
    for (int at = 0; at < count; ++at)
      found.push_back("#" + std::to_string(events[at].data.u64) + ":" + std::to_string(events[at].events) +
                      " ");
    std::ranges::sort(found);
    errno = error;
    note("epoll_wait", set, 0, count, std::accumulate(found.begin(), found.end(), std::string()));
  }

  /// To a time that has long passed, to one that will not come, or to none.
  void set_timer(std::size_t index) {
    const int when = one_of({-1, -1, 0, 1});
    const itimerspec setting{{}, {when > 0 ? 100'000 : 0, when < 0 ? 1 : 0}};
    itimerspec old{};
    const int result = timerfd_settime(files_[index].fd, when < 0 ? TFD_TIMER_ABSTIME : 0, &setting, &old);
    note("timerfd_settime", index, when, result, old.it_value.tv_sec > 0 ? "was armed" : "");
    pollfd entry{files_[index].fd, POLLIN, 0};
    if (result == 0 && when < 0) poll(&entry, 1, -1);
  }

  void make_call() {
    const std::size_t socket = pick(Kind::tcp);
    const std::size_t any = pick_any();
    const unsigned choice = below(100);
    if (choice < 5) {
      open_file();
    } else if (choice < 8) {
      bind_to(below(2) == 0 ? socket : add_tcp(), below(2) == 0 ? any_port_ : first_name_);
    } else if (choice < 10) {
      listen_on(socket);
    } else if (choice < 17) {
      const std::size_t server = below(3) == 0 || files_[0].fd < 0 ? any : 0;
      connect_to(below(2) == 0 ? socket : add_tcp(), server);
    } else if (choice < 23) {
      accept_from(below(3) == 0 || files_[0].fd < 0 ? socket : 0);
    } else if (choice < 39) {
      send_on(any);
    } else if (choice < 54) {
      receive_on(any);
    } else if (choice < 58) {
      const bool is_restricted = files_[socket].kind == Kind::tcp && original_of(socket).may_have_edges;
      const int how = is_restricted ? SHUT_RD : one_of({SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR, SHUT_RDWR, 7});
      note("shutdown", socket, how, shutdown(files_[socket].fd, how));
    } else if (choice < 61) {
      note("close", any, 0, close(std::exchange(files_[any].fd, -1)));
    } else if (choice < 62) {
      const std::size_t copy = add(dup(files_[any].fd), files_[any].kind);
      files_[copy].original = files_[any].original;
    } else if (choice < 63 && files_[socket].kind == Kind::tcp) {
      const sockaddr nowhere{AF_UNSPEC, {}};
      note("disconnect", socket, 0, connect(files_[socket].fd, &nowhere, sizeof nowhere));
    } else if (choice < 66) {
      change_option(socket);
    } else if (choice < 74) {
      inspect(any);
    } else if (choice < 83) {
      poll_one(any);
    } else if (choice < 90) {
      control_set(pick(Kind::epoll), any);
    } else if (choice < 98) {
      take_events(pick(Kind::epoll));
    } else {
      set_timer(pick(Kind::timer));
    }
  }

  std::minstd_rand random_;
  std::string log_;
  std::vector<File> files_;
  int deaf_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in any_port_{};
  sockaddr_in first_name_{};
};

/// A busy kernel may put off a segment, and another process may take a port. Neither happens twice alike.
std::string settled_log(unsigned seed) {
  for (std::string last;;) {
    const Sequence sequence(seed);
    if (sequence.log() == last) return last;
    last = sequence.log();
  }
}

/// Prints the calls up to the first answer that differs, if there is one.
bool agrees(const std::string& log, std::istream& expected) {
  std::istringstream lines(log);
  std::string so_far;
  for (std::string line, native; std::getline(lines, line); so_far += line + "\n") {
    if (std::getline(expected, native) && native == line) continue;
    std::printf("%snatively: %s\n    here: %s\n", so_far.c_str(), native.c_str(), line.c_str());
    return false;
  }
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  const unsigned first = std::stoul(arguments[1]);
  std::ifstream expected(count > 3 ? arguments[3] : "");
  for (unsigned seed = first; seed < first + std::stoul(arguments[2]); ++seed) {
    if (count == 3) {
      std::fputs(settled_log(seed).c_str(), stdout);
    } else if (!agrees(Sequence(seed).log(), expected)) {
      return 1;
    }
  }
}

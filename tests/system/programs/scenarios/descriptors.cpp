#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "scenario.h"

namespace {

int watch(int set, int command, int fd, std::uint32_t events) {
  epoll_event event{events, {.fd = fd}};
  return epoll_ctl(set, command, fd, &event);
}

/// The events of the one member that is ready, or 0.
long next_events(int set, int timeout) {
  epoll_event event{};
  const int count = epoll_wait(set, &event, 1, timeout);
  return count <= 0 ? count : static_cast<long>(event.events);
}

int events_of(int fd, short events, int timeout) {
  pollfd entry{fd, events, 0};
  poll(&entry, 1, timeout);
  return entry.revents;
}

}  // namespace

SCENARIO(pipe_carries_more_than_it_holds) {
  const Pipe pipe;
  const std::string sent = pattern(300'000);
  const auto writer = start([&] {
    write_all(pipe.out, sent);
    close(pipe.out);
  });
  SEE(read_to_end(pipe.in) == sent);
}

SCENARIO(pipe_errors) {
  std::signal(SIGPIPE, SIG_IGN);
  const Pipe pipe(O_NONBLOCK);
  char byte = 0;
  SEE(read(pipe.in, &byte, 1));
  SEE(read(pipe.in, &byte, 0));
  SEE(write(pipe.in, "x", 1));
  const std::string much = pattern(100'000);
  SEE(write(pipe.out, much.data(), much.size()));
  SEE(write(pipe.out, "x", 1));
  int waiting = 0;
  SEE(ioctl(pipe.in, FIONREAD, &waiting));
  SEE(waiting);
  SEE(close(pipe.in));
  SEE(write(pipe.out, "x", 1));
  SEE(events_of(pipe.out, POLLOUT, -1));
  SEE(close(pipe.in));
  SEE(read(pipe.in, &byte, 1));
  const Pipe blocking;
  SEE(read(blocking.out, &byte, 1));
  SEE(read(blocking.in, &byte, 0));
  SEE(fcntl(blocking.in, F_GETFL));
}

SCENARIO(duplicates_keep_a_pipe_open) {
  const Pipe pipe;
  const int copy = dup(pipe.out);
  const int third = fcntl(copy, F_DUPFD_CLOEXEC, 50);
  SEE(dup2(third, 60));
  const auto writer = start([&] {
    for (const int fd : {pipe.out, copy, third, 60}) {
      write_all(fd, "ab");
      close(fd);
    }
  });
  note("read", read_to_end(pipe.in));
}

SCENARIO(vectors) {
  const Pipe pipe;
  std::string first = pattern(70'000);
  std::string second = "end";
  const std::array<iovec, 2> parts{{{first.data(), first.size()}, {second.data(), second.size()}}};
  long written = 0;
  auto writer = start([&] {
    written = writev(pipe.out, parts.data(), 2);
    close(pipe.out);
  });
  SEE(read_to_end(pipe.in) == first + second);
  writer.join();
  SEE(written);
}

SCENARIO(stdio_on_a_pipe) {
  const Pipe pipe;
  FILE* in = fdopen(pipe.in, "r");
  const auto writer = start([&] {
    FILE* out = fdopen(pipe.out, "w");
    for (int line = 0; line < 3; ++line) {
      std::fprintf(out, "line %d\n", line);
      std::fflush(out);
      nap();
    }
    std::fclose(out);
  });
  for (std::array<char, 32> line{}; std::fgets(line.data(), line.size(), in) != nullptr;)
    note("read", line.data());
  SEE(std::feof(in));
  std::fclose(in);
}

SCENARIO(two_readers_share_a_stream) {
  const Pipe pipe;
  FILE* in = fdopen(pipe.in, "r");
  std::array<int, 2> seen{};
  {
    const auto first = start([&] { seen[0] = std::fgetc(in); });
    const auto second = start([&] { seen[1] = std::fgetc(in); });
    nap();
    write_all(pipe.out, "ab");
  }
  SEE(seen[0] + seen[1]);
}

SCENARIO(poll_and_ppoll) {
  const Pipe pipe;
  SEE(takes(5, [&] { SEE(events_of(pipe.in, POLLIN, 5)); }));
  SEE(takes(3, [&] { SEE(poll(nullptr, 0, 3)); }));
  std::array<pollfd, 3> entries{{{pipe.in, POLLIN, 0}, {-1, POLLIN, 0}, {99, POLLIN, 0}}};
  SEE(poll(entries.data(), 3, -1));
  SEE(entries[2].revents);
  const timespec bad{0, -1};
  SEE(ppoll(entries.data(), 1, &bad, nullptr));
  const timespec brief{0, 2'000'000};
  SEE(takes(2, [&] { SEE(ppoll(entries.data(), 2, &brief, nullptr)); }));
  SEE(brief.tv_nsec);
  const auto closer = start([&] { close(pipe.out); });
  SEE(events_of(pipe.in, POLLIN, -1));
}

SCENARIO(select_and_pselect) {
  const Pipe pipe;
  fd_set reads;
  const auto watched = [&](int fd) {
    FD_ZERO(&reads);
    FD_SET(fd, &reads);
    return &reads;
  };
  timeval timeout{0, 3000};
  SEE(takes(3, [&] { SEE(select(pipe.in + 1, watched(pipe.in), nullptr, nullptr, &timeout)); }));
  SEE(timeout.tv_usec);
  SEE(FD_ISSET(pipe.in, &reads));
  SEE(select(41, watched(40), nullptr, nullptr, nullptr));
  SEE(select(-1, nullptr, nullptr, nullptr, nullptr));
  SEE(select(pipe.out + 1, nullptr, watched(pipe.out), nullptr, nullptr));
  const auto writer = start([&] { write_all(pipe.out, "x"); });
  SEE(pselect(pipe.in + 1, watched(pipe.in), nullptr, nullptr, nullptr, nullptr));
  SEE(FD_ISSET(pipe.in, &reads));
}

SCENARIO(epoll_level_edge_and_one_shot) {
  for (const std::uint32_t mode : {0U, std::uint32_t{EPOLLET}, std::uint32_t{EPOLLONESHOT}}) {
    const Pipe pipe;
    const int set = epoll_create1(0);
    SEE(watch(set, EPOLL_CTL_ADD, pipe.in, EPOLLIN | mode));
    SEE(watch(set, EPOLL_CTL_ADD, pipe.in, EPOLLIN));
    auto writer = start([&] { write_all(pipe.out, "x"); });
    SEE(next_events(set, -1));
    writer.join();
    SEE(next_events(set, 2));
    write_all(pipe.out, "y");
    SEE(next_events(set, 0));
    const auto rearmer = start([&] { watch(set, EPOLL_CTL_MOD, pipe.in, EPOLLIN | mode); });
    SEE(next_events(set, -1));
  }
}

SCENARIO(epoll_nested_and_errors) {
  const int outer = epoll_create(1);
  const int inner = epoll_create1(EPOLL_CLOEXEC);
  const int event = eventfd(0, 0);
  SEE(watch(outer, EPOLL_CTL_ADD, inner, EPOLLIN));
  SEE(watch(inner, EPOLL_CTL_ADD, outer, EPOLLIN));
  SEE(watch(inner, EPOLL_CTL_DEL, event, 0));
  SEE(watch(inner, EPOLL_CTL_ADD, 99, EPOLLIN));
  SEE(next_events(event, 0));
  SEE(next_events(99, 0));
  auto adder = start([&] {
    watch(inner, EPOLL_CTL_ADD, event, EPOLLIN);
    eventfd_write(event, 1);
  });
  SEE(next_events(outer, -1));
  adder.join();
  SEE(events_of(inner, POLLIN, -1));
  close(event);
  SEE(takes(2, [&] { SEE(next_events(outer, 2)); }));
}

SCENARIO(eventfd_counts) {
  const int counter = eventfd(0, 0);
  const int semaphore = eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK);
  eventfd_t value = 0;
  for (int turn = 0; turn < 3; ++turn) SEE(eventfd_read(semaphore, &value));
  SEE(read(counter, &value, 4));
  SEE(eventfd_write(counter, ~eventfd_t{0}));
  SEE(eventfd_write(counter, ~eventfd_t{0} - 1));
  const auto writer = start([&] { eventfd_write(counter, 7); });
  nap();
  for (int turn = 0; turn < 2; ++turn) SEE(eventfd_read(counter, &value) == 0 ? value % 1000 : 0);
}

SCENARIO(timerfd_fires) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  std::uint64_t count = 0;
  itimerspec setting{{}, {0, 3'000'000}};
  SEE(takes(3, [&] {
    SEE(timerfd_settime(timer, 0, &setting, nullptr));
    SEE(read(timer, &count, sizeof count));
  }));
  SEE(count);
  setting = {{0, 1'000'000}, {0, 1'000'000}};
  timerfd_settime(timer, 0, &setting, nullptr);
  nap(5);
  SEE(read(timer, &count, sizeof count) == sizeof count && count >= 5);
  setting = {{}, {100, 0}};
  timerfd_settime(timer, 0, &setting, nullptr);
  SEE(events_of(timer, POLLIN, 1));
  SEE(timerfd_gettime(timer, &setting) == 0 && setting.it_value.tv_sec > 50 && setting.it_value.tv_sec < 100);
  setting = {{}, {0, 1}};
  const auto setter = start([&] { timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, nullptr); });
  SEE(events_of(timer, POLLIN, -1));
  SEE(write(timer, &count, sizeof count));
  SEE(timerfd_create(77, 0));
  const itimerspec bad{{}, {0, 2'000'000'000}};
  SEE(timerfd_settime(timer, 0, &bad, nullptr));
}

SCENARIO(splice_and_sendfile) {
  const std::string sent = pattern(200'000);
  const int file = open(temporary("sent").c_str(), O_RDWR | O_CREAT, 0600);
  write_all(file, sent);
  const Pipe first;
  const Pipe second;
  const auto sender = start([&] {
    for (off_t offset = 0; sendfile(first.out, file, &offset, sent.size()) > 0;) {
    }
    close(first.out);
  });
  const auto mover = start([&] {
    while (splice(first.in, nullptr, second.out, nullptr, 1 << 20, 0) > 0) {
    }
    close(second.out);
  });
  SEE(read_to_end(second.in) == sent);
}

SCENARIO(file_locks) {
  const auto opened = [] { return open(temporary("locked").c_str(), O_RDWR | O_CREAT, 0600); };
  const int mine = opened();
  const int theirs = opened();
  SEE(flock(mine, LOCK_EX));
  SEE(flock(theirs, LOCK_SH | LOCK_NB));
  const auto releaser = start([&] {
    nap();
    close(mine);
  });
  SEE(flock(theirs, LOCK_EX));
}

SCENARIO(named_pipe) {
  const std::string path = temporary("fifo");
  SEE(mkfifo(path.c_str(), 0600));
  SEE(open(path.c_str(), O_WRONLY | O_NONBLOCK));
  for (const int first : {O_RDONLY, O_WRONLY}) {
    std::string seen;
    const auto use = [&](int mode) {
      const int fd = open(path.c_str(), mode);
      if (mode == O_RDONLY) seen = read_to_end(fd);
      if (mode == O_WRONLY) write_all(fd, "through");
      close(fd);
    };
    auto other = start([&] { use(first); });
    use(first == O_RDONLY ? O_WRONLY : O_RDONLY);
    other.join();
    note("read", seen);
  }
  unlink(path.c_str());
}

SCENARIO(timers_and_signals_are_never_writable) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int fd : {timerfd_create(CLOCK_MONOTONIC, 0), signalfd(-1, &signals, 0)}) {
    SEE(events_of(fd, POLLIN | POLLOUT, 1));
    const int set = epoll_create1(0);
    SEE(watch(set, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLOUT));
    SEE(next_events(set, 1));
  }
}

SCENARIO(pending_signal_ends_a_poll_with_no_timeout) {
  sigset_t none;
  sigemptyset(&none);
  sigset_t blocked = none;
  sigaddset(&blocked, SIGUSR1);
  std::signal(SIGUSR1, [](int /*signal*/) { note("handler", "ran"); });
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  const timespec no_time{};
  raise(SIGUSR1);
  SEE(ppoll(nullptr, 0, &no_time, &blocked));
  SEE(ppoll(nullptr, 0, &no_time, &none));
  raise(SIGUSR1);
  SEE(pselect(0, nullptr, nullptr, nullptr, &no_time, &none));
}

// The first run of a worker makes a connection and an epoll set, and the later ones go on using them.
#include <reweave/reweave.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <cassert>
#include <iostream>

#include "scenarios/listener.h"

namespace {

int client = -1;
int server = -1;
int set = -1;

void connect_once() {
  if (client >= 0) return;
  sockets::Listener listener;
  client = listener.client();
  server = listener.accept_one();
  set = epoll_create1(0);
  epoll_event event{EPOLLIN, {.fd = server}};
  assert(epoll_ctl(set, EPOLL_CTL_ADD, server, &event) == 0);
  assert(write(client, "x", 1) == 1);
}

/// Takes the byte that is in flight, and leaves another.
void pass_a_byte() {
  connect_once();
  epoll_event event{};
  char byte = 0;
  assert(epoll_wait(set, &event, 1, -1) == 1 && event.data.fd == server);
  assert(read(server, &byte, 1) == 1 && write(client, &byte, 1) == 1);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const reweave::Result result = reweave::explore(pass_a_byte, {.runs = 5, .archive = arguments[1]});
  std::cout << result.report;
  return result.verdict == reweave::Verdict::pass ? 0 : 1;
}

// A user of the library, whose producer is left blocked if the consumer sees the request to quit first.
#include <reweave/reweave.h>

#include <iostream>

int main() {
  const auto body = [] {
    const reweave::Chan<int> replies;
    const reweave::Chan<int> quit(1);
    reweave::spawn([replies] { replies.send(1); });  // [send]
    reweave::spawn([quit] { quit.send(0); });        // [quit]
    if (quit.size() == 0) replies.recv();            // [look]
  };
  std::cout << reweave::explore(body, {.seed = 1, .jobs = 1}).id;
}

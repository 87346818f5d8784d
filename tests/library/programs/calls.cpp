// Calls explore several times, without a framework, and prints each verdict, count of runs and ID.
#include <reweave/reweave.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace {

reweave::Verdict show(const reweave::Result& result) {
  std::cout << result.verdict << ' ' << result.runs << ' ' << result.id << '\n';
  return result.verdict;
}

/// MOVED stands for an edit above the call.
reweave::Location movable_line() { return {"moving.cpp", "main", std::getenv("MOVED") != nullptr ? 20 : 10}; }

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  for (int tasks = 1; tasks <= 2; ++tasks) {
    show(reweave::explore(
        [tasks] {
          for (int task = 0; task < tasks; ++task) reweave::spawn([] {});
        },
        {.runs = 10}));
  }
  if (mode == "sound") return 0;
  if (mode == "exits") return 5;
  if (show(reweave::explore([] { reweave::Chan<>().recv(); }, {}, movable_line())) !=
      reweave::Verdict::deadlock)
    return 1;
  show(reweave::explore([] { reweave::fail("only reached after a deadlock"); }));
}

// traces NAME N [library]: programs whose number of orders of conflicting operations is known, from GenMC's
// expected results. With `library` the program explores itself, and prints the result.
#include <reweave/reweave.h>
#include <array>
#include <atomic>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

template <class Function>
void run_tasks(int count, Function function) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(function, index);
  for (std::thread& thread : threads) thread.join();
}

void readers(int count) {
  std::atomic<int> shared{0};
  run_tasks(count + 1, [&](int index) {
    if (index == 0) {
      shared = 42;
    } else {
      static_cast<void>(shared.load());
    }
  });
}

void lastzero(int count) {
  std::vector<std::atomic<int>> cells(count + 1);
  run_tasks(count + 1, [&](int index) {
    if (index == 0) {
      for (int at = count; cells[at] != 0;) --at;
    } else {
      cells[index] = cells[index - 1] + 1;
    }
  });
}

void indexer(int count) {
  std::array<std::atomic<int>, 128> table{};
  run_tasks(count, [&](int index) {
    for (int round = 0; round < 4; ++round) {
      const int word = (11 * round) + index;
      std::size_t slot = 7UL * word % table.size();
      for (int empty = 0; !table[slot].compare_exchange_strong(empty, word); empty = 0) {
        slot = (slot + 1) % table.size();
      }
    }
  });
}

}  // namespace

int main(int count, char** arguments) {
  const std::string name = arguments[1];
  const int size = std::stoi(arguments[2]);
  const auto body = [&] { (name == "readers" ? readers : name == "lastzero" ? lastzero : indexer)(size); };
  if (count == 3) {
    body();
    return 0;
  }
  const reweave::Result result =
      reweave::explore(body, {.runs = reweave::kUnlimitedRuns, .strategy = reweave::Strategy::exhaustive});
  std::cout << R"({"runs": )" << result.runs << R"(, "exhausted": )" << std::boolalpha << result.exhausted
            << "}\n";
  return result.passed() ? 0 : 1;
}

// statics NAME [fixed]: bodies whose first run changes what the later runs of a process would find.
#include <reweave/reweave.h>
#include <iostream>
#include <mutex>
#include <string_view>

#include "scenarios.h"

namespace {

int first_by_static(int candidate) {
  static const int first = candidate;
  return first;
}

int first_by_flag(int candidate) {
  static std::once_flag flag;
  static int first = 0;
  std::call_once(flag, [&] { first = candidate; });
  return first;
}

int first_by_lock(int candidate) {
  static std::mutex mutex;
  static int first = 0;
  const std::lock_guard lock(mutex);
  if (first == 0) first = candidate;
  return first;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view name = arguments[1];
  const auto first = name == "static" ? first_by_static : name == "flag" ? first_by_flag : first_by_lock;
  const reweave::Result result = reweave::explore(
      [&] {
        together([&] { first(1); }, [&] { first(2); }, [&] { first(3); });
        reweave::check(count > 2 || first(0) == 1);
      },
      {.seed = 1, .strategy = reweave::Strategy::exhaustive});
  std::cout << result;
  return result.passed() ? 0 : 1;
}

// bodies NAME [fixed]: tasks of a bubble race to come first, in ways that a plain build could hide.
#include <reweave/reweave.h>
#include <iostream>
#include <mutex>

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

void race_for(int (*first)(int)) {
  together([&] { first(1); }, [&] { first(2); }, [&] { first(3); });
  reweave::check(fixed || first(0) == 1);
}

void derive_context() {
  const reweave::Context parent;
  together([&] { reweave::check(fixed || parent.with_cancel().error() == reweave::ContextError::none); },
           [&] { parent.cancel(); });
}

}  // namespace

int main(int count, char** arguments) {
  const auto body = [&] {
    run_scenario(count, arguments,
                 {{"static", [] { race_for(first_by_static); }},
                  {"flag", [] { race_for(first_by_flag); }},
                  {"lock", [] { race_for(first_by_lock); }},
                  {"context", derive_context}});
  };
  const reweave::Result result =
      reweave::explore(body, {.seed = 1, .strategy = reweave::Strategy::exhaustive});
  std::cout << result;
  return result.passed() ? 0 : 1;
}

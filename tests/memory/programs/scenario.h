// A program made of scenarios, of which its first argument names one.
#pragma once

#include <array>
#include <cstdio>
#include <initializer_list>
#include <string_view>
#include <thread>

struct Scenario {
  const char* name;
  void (*run)();
};
#define SCENARIO(function) \
  Scenario { #function, function }

inline int run_scenario(int count, char** arguments, std::initializer_list<Scenario> scenarios) {
  for (const Scenario& scenario : scenarios) {
    if (count < 2) {
      std::puts(scenario.name);
    } else if (scenario.name == std::string_view(arguments[1])) {
      scenario.run();
      return 0;
    }
  }
  return count < 2 ? 0 : 2;
}

/// Runs each function on a thread of its own, and waits for them all.
template <class... Functions>
void in_parallel(Functions... functions) {
  std::array threads{std::thread(functions)...};
  for (std::thread& thread : threads) thread.join();
}

/// Keeps the compiler from dropping an access, or the allocation of a block.
template <class T>
T opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

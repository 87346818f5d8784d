// A program that holds several scenarios, of which its first argument names one.
#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <thread>
#include <utility>

/// Set by a second argument, "fixed".
inline bool fixed = false;

template <class... Functions>
void together(Functions... functions) {
  std::thread threads[]{std::thread(functions)...};  // NOLINT(*-avoid-c-arrays)
  for (std::thread& thread : threads) thread.join();
}

inline int run_scenario(int count, char** arguments,
                        std::initializer_list<std::pair<std::string_view, void (*)()>> scenarios) {
  fixed = count > 2;
  for (const auto& [name, scenario] : scenarios) {
    if (name != arguments[1]) continue;
    scenario();
    return 0;
  }
  std::abort();
}

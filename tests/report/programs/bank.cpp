// With the argument "fixed" the locks are taken in order. LOGGING adds locks, statics and output.
#include "bank.h"

#include <iostream>
#include <memory>
#include <sstream>
#include <string_view>

int main(int count, char** arguments) {
  const auto log = []([[maybe_unused]] const char* event) {
#ifdef LOGGING
    static std::mutex mutex;
    static const auto kSinkMutex = std::make_unique<std::mutex>();
    static const std::string kPrefix = "bank: ";
    std::ostringstream line;
    line << kPrefix << std::this_thread::get_id() << ' ' << event << '\n';
    const std::lock_guard lock(mutex);
    const std::lock_guard sink(*kSinkMutex);
    std::cout << line.str() << std::flush;
#endif
  };
#ifdef LOGGING
  for (int option = 0; option < 5000; ++option) {  // A longer start-up, on a lock that is not static.
    std::mutex settings;
    const std::lock_guard lock(settings);
  }
#endif
  bank::open_for_the_day(count > 1 && std::string_view(arguments[1]) == "fixed", log);
}

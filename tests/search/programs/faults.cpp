// Two threads each make four calls that may suffer a fault from reweave_choose. With "fragile", the program
// fails if the second thread's third call has any of the faults from 2 up.
#include <dlfcn.h>

#include <cassert>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace {

std::uint32_t fault() {
  using Choose = std::uint32_t (*)(std::uint32_t);
  return reinterpret_cast<Choose>(dlsym(RTLD_DEFAULT, "reweave_choose"))(4);
}

std::mutex mutex;

void work(bool is_fragile) {
  for (int call = 1; call <= 4; ++call) {
    const std::uint32_t suffered = fault();
    assert(!is_fragile || call != 3 || suffered < 2);
  }
  const std::lock_guard lock(mutex);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::jthread first(work, false);
  const std::jthread second(work, std::string(arguments[1]) == "fragile");
}

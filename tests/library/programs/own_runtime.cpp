// Prints how misuse and exceptions end. It is built with a C++ runtime that is not the engine's, and again
// without exceptions.
#include <reweave/reweave.h>

#include <iostream>

namespace {

void show(const reweave::Result& result) { std::cout << result.verdict << ": " << result.message << '\n'; }

}  // namespace

int main() {
  show(reweave::explore([] { reweave::Chan<>::nil().close(); }));
#ifdef __cpp_exceptions
  show(reweave::explore([] { reweave::spawn([] { throw std::runtime_error("boom"); }); }));
  try {
    reweave::wait();
  } catch (const reweave::UsageError& error) {
    std::cout << error.what() << '\n';
  }
#endif
}

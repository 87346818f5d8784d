// The same in the library. It prints the failure's ID.
#include <reweave/reweave.h>

#include <cstdio>
#include <cstdlib>
#include <string>

int main() {
  const reweave::Result result = reweave::explore([] {
    const unsigned drawn = arc4random();
    reweave::check(drawn % 16 != 0, std::to_string(drawn));
  });
  std::printf("%s", result.reproducible ? result.id.c_str() : "");
}

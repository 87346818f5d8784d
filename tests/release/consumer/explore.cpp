#include <iostream>

#include "lost_update.h"

int main() {
  const reweave::Result result = reweave::explore([] { lose_an_update(); });
  std::cout << result.id << '\n';
  return result.verdict == reweave::Verdict::failure ? 0 : 1;
}

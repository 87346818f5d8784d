#include <google/protobuf/timestamp.pb.h>

#include <iostream>

#include "lost_update.h"

int main() {
  const reweave::Result result = reweave::explore([] {
    google::protobuf::Timestamp time;
    time.set_seconds(7);
    // Goes through the pool of descriptors. A wrong answer hides the bug that the caller looks for.
    if (time.ShortDebugString() == "seconds: 7") lose_an_update();
  });
  std::cout << result.id << '\n';
  return result.verdict == reweave::Verdict::failure ? 0 : 1;
}

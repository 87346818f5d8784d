// The failed assertion of docs/tutorial.md. Once in a long while a vote is not counted.
#include <cassert>
#include <mutex>
#include <thread>

class Tally {
 public:
  int votes() {
    const std::lock_guard lock(mutex_);
    return votes_;
  }

  void set_votes(int votes) {
    const std::lock_guard lock(mutex_);
    votes_ = votes;
  }

 private:
  std::mutex mutex_;
  int votes_ = 0;
};

Tally tally;

void vote() {
  const int before = tally.votes();
  tally.set_votes(before + 1);
}

int main() {
  std::thread first(vote);
  std::thread second(vote);
  first.join();
  second.join();
  assert(tally.votes() == 2);
}
